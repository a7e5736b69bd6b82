"""How the instance is doing, for `status` and for the desk."""
