"""The interfaces that a plugin implements, and everything that it gets in return."""
