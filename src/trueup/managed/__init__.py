"""Keeps an external resource true to an object: observe, plan, guard, apply, verify."""
