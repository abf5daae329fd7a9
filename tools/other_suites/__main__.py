import warnings

from tools.other_suites import onnx_nodes, opinfo
from tools.other_suites.outcomes import report

warnings.simplefilter("ignore")
report("OpInfo samples, values and gradients", opinfo.samples())
report("OpInfo error inputs", opinfo.errors())
report("ONNX node tests", onnx_nodes.cases())
