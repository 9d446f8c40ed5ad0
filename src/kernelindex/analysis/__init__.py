"""Every derived fact, as pure functions. Nothing below this package decides one."""
