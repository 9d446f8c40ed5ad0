name: KernelBench baseline timings
url: https://github.com/ScalingIntelligence/KernelBench
licence: MIT
attribution: KernelBench, copyright 2023 Anne Ouyang, Simon Guo and Azalia Mirhoseini, Scaling Intelligence Lab, Stanford University
