"""A machine as an environment. Only named fields are read, so no host name, serial number or user name can get in."""
