"""Describes a machine as an environment.

Only chosen fields are read, so no host name, serial number or user name can get in.
"""
