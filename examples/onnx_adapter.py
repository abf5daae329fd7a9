"""ONNX Runtime as a target. Each call runs a model of one node.

opspec check sgn isinf --target examples/onnx_adapter.py:OnnxRuntime
"""

from spec_impl.targets import Adapter

NODES = {
    "abs": "Abs", "add": "Add", "ceil": "Ceil", "divide": "Div", "equal": "Equal", "floor": "Floor",
    "greater": "Greater", "isinf": "IsInf", "isnan": "IsNaN", "less": "Less", "matmul": "MatMul", "maximum": "Max",
    "minimum": "Min", "multiply": "Mul", "negative": "Neg", "round": "Round", "sgn": "Sign", "sqrt": "Sqrt",
    "subtract": "Sub", "trunc_divide": "Div",
}  # fmt: skip

RUN = """
@functools.cache
def session(node, *dtypes):
    types = map(helper.np_dtype_to_tensor_dtype, dtypes)
    inputs = [helper.make_tensor_value_info(f"x{n}", kind, None) for n, kind in enumerate(types)]
    nodes = [helper.make_node(node, [item.name for item in inputs], ["out"])]
    graph = helper.make_graph(nodes, node, inputs, [helper.make_empty_tensor_value_info("out")])
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 21)])
    return onnxruntime.InferenceSession(model.SerializeToString())

def run_node(node, *arrays):
    return session(node, *(x.dtype for x in arrays)).run(None, {f"x{n}": x for n, x in enumerate(arrays)})[0]
"""


class OnnxRuntime(Adapter):
    name = "onnxruntime"

    def imports(self):
        return ["import functools, onnxruntime", "from onnx import helper", RUN]

    def version(self):
        return "onnxruntime.__version__"

    def load(self, array, dtype):
        if dtype.startswith(("bfloat", "float8", "float4")):
            raise NotImplementedError("a session takes NumPy's arrays, which lack this dtype")
        return array

    def store(self, tensor, dtype):
        return tensor

    def call(self, operator, dtype, operands, keywords):
        if operator not in NODES or keywords or (operator == "trunc_divide" and "float" in dtype):
            raise NotImplementedError("no single node does this")
        return f'run_node("{NODES[operator]}", {", ".join(operands)})'
