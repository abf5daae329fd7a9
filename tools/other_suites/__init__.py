"""Run the kernels on torch's OpInfo samples and on ONNX's node tests, and count where they agree.

Run it as `python -m tools.other_suites`, after `pip install expecttest`, which torch's samples import.
"""
