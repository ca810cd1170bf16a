"""Three classroom exercises. They import only numpy and the standard library."""
