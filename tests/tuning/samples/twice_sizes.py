"""A module that the plugin's plans depend on, outside its package."""

WORKSPACE = 512
