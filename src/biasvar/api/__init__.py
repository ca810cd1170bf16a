"""The public entry points, one in each module, and the result classes that they return."""
