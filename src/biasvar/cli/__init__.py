"""The command line, which maps flags to the arguments of the entry points in `biasvar.api`.

`main` dispatches to the functions in `commands` and `lab_commands`. cyclopts derives the names of
commands and flags, and the text of `--help`, from their signatures and docstrings.
"""
