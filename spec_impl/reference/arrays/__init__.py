"""The references of array operators, which are in torch. Their RFCs' tables name the other functions here.

A function whose docstring starts with "Whether" is a condition, and one that returns a dict makes the inputs for it.
"""
