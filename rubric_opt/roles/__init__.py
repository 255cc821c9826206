"""The Judge, Meta-Judge and Reflector, as DSPy signatures and modules."""
