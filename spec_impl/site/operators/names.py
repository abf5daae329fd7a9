"""What an operator is called: in each framework, and in Chinese."""

import re
from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np

from spec_impl.calls import Call, Operand, unused
from spec_impl.formats import DTYPES
from spec_impl.generate import ArrayLayouts
from spec_impl.results import Record
from spec_impl.spec.model import Kind, Operator
from spec_impl.spec.signature import Signature
from spec_impl.targets.adapter import is_refusal
from spec_impl.targets.frameworks import ADAPTERS

# The first is the one that the operator's page shows.
_CHINESE = """
    add 加法 相加; subtract 减法 相减; multiply 乘法 相乘; divide 除法 相除; sqrt 平方根 开方;
    hypot 斜边 直角三角形斜边; nextafter 下一个浮点数; trunc_divide 截断除法; fmod 截断取余 浮点取余;
    floor_divide 整除 向下取整除法 地板除; remainder 取模 取余 余数 求余; abs 绝对值; negative 取负 相反数;
    signbit 符号位; sgn 符号函数 符号; copysign 复制符号 拷贝符号; isinf 判断无穷 是否无穷; isnan 判断非数 是否非数;
    isfinite 判断有限 是否有限; floor 向下取整; ceil 向上取整; trunc 向零取整 截断取整; round 舍入取整 四舍五入 取整;
    astype 类型转换; promotion 类型提升; equal 等于 相等; not_equal 不等于; less 小于; less_equal 小于等于;
    greater 大于; greater_equal 大于等于; maximum 逐元素最大值 较大值; minimum 逐元素最小值 较小值;
    fmax 忽略非数的较大值; fmin 忽略非数的较小值; clip 裁剪 限幅; exp 指数函数 指数; exp2 二的幂; expm1 指数减一;
    log 自然对数 对数; log1p 加一的对数; log2 以二为底的对数; log10 常用对数 以十为底的对数;
    logaddexp 两数指数和的对数; pow 幂 乘方 幂运算; square 平方; reciprocal 倒数; rsqrt 平方根倒数; sin 正弦;
    cos 余弦; tan 正切; asin 反正弦; acos 反余弦; atan 反正切; atan2 四象限反正切; sinh 双曲正弦; cosh 双曲余弦;
    tanh 双曲正切; asinh 反双曲正弦; acosh 反双曲余弦; atanh 反双曲正切; sigmoid S型函数 逻辑函数; silu S型线性单元;
    gelu 高斯误差线性单元; softplus 软加函数; relu 线性整流函数 修正线性单元; erf 误差函数; real 实部; imag 虚部;
    conj 共轭; bitwise_and 按位与; bitwise_or 按位或; bitwise_xor 按位异或; bitwise_invert 按位取反;
    logical_and 逻辑与; logical_or 逻辑或; logical_xor 逻辑异或; logical_not 逻辑非; positive 取正;
    bitwise_left_shift 左移; bitwise_right_shift 右移; sum 求和; cumulative_sum 累加和 累加 前缀和; mean 平均值 均值;
    var 方差; std 标准差; vector_norm 向量范数 范数; prod 连乘 乘积; cumulative_prod 累乘 累积乘积; max 最大值;
    min 最小值; argmax 最大值索引; argmin 最小值索引; softmax 归一化指数函数; log_softmax 对数归一化指数函数;
    logsumexp 指数和的对数; layer_norm 层归一化; rms_norm 均方根归一化; matmul 矩阵乘法 矩阵乘;
    tensordot 张量缩并 张量点积; attention 注意力 缩放点积注意力; rope 旋转位置编码; swiglu SiLU门控线性单元;
    geglu GELU门控线性单元; cross_entropy 交叉熵 交叉熵损失; group_norm 组归一化; batch_norm 批归一化 批量归一化;
    linear 线性层 全连接; conv 卷积; max_pool 最大池化; avg_pool 平均池化; where 条件选择; take 按索引取值;
    take_along_axis 沿轴取值; index_add 按索引累加; sort 排序; argsort 排序索引; top_k 前k个最大值;
    quantize 量化; quantize_blocks 分块量化; dequantize_blocks 分块反量化; scaled_matmul 量化矩阵乘法
"""
# Names that neither an RFC nor an adapter has, or that mean something else in one namespace. Search takes the longest
# that ends the query, and also reads `aten.NAME` as `torch.NAME`. The first operator is the usual meaning.
_MEANINGS = """
    lax.max maximum; lax.min minimum; lax.rem fmod; lax.div divide trunc_divide; lax.select where; lax.dot matmul;
    dot_general tensordot; integer_pow pow; convert_element_type astype; reduce_window max_pool avg_pool;
    shift_left bitwise_left_shift; shift_right_arithmetic bitwise_right_shift;
    torch.max max maximum; torch.min min minimum; torch.div divide trunc_divide floor_divide;
    torch.gather take_along_axis; clamp_min clip; clamp_max clip; rsub subtract; addmm linear matmul;
    aten.max.other maximum; aten.min.other minimum; aten.div.Tensor divide; aten.div.Scalar divide;
    aten.div.Tensor_mode trunc_divide floor_divide; aten.div.Scalar_mode trunc_divide floor_divide;
    aten._to_copy astype; aten.max_pool2d_with_indices max_pool; aten.cross_entropy_loss cross_entropy;
    CrossEntropyLoss cross_entropy; max_pool1d max_pool; max_pool3d max_pool; avg_pool1d avg_pool; avg_pool3d avg_pool;
    BatchNorm1d batch_norm; BatchNorm2d batch_norm; BatchNorm3d batch_norm;
    raw_ops.Mod fmod; raw_ops.Div divide trunc_divide; AddV2 add; realdiv divide; SelectV2 where; GatherV2 take;
    tf.gather take; paddle.gather take; gather take take_along_axis;
    fabs abs; around round; dot matmul tensordot; divmod floor_divide remainder; add.at index_add
"""
MEANINGS = {name: operators for name, *operators in map(str.split, _MEANINGS.split(";"))}
# A call's first dotted name, unless that only changes the layout or the dtype around the function.
_FUNCTION = re.compile(r"(?<![\w.])(?!tf\.(?:transpose|cast)\((?:tf\.|.*tf\.\w+\.))(\w+(?:\.\w+)+)")
_CHINESE_NAMES = {name: words for name, *words in map(str.split, _CHINESE.split(";"))}


def chinese_names(operator: Operator) -> list[str]:
    return _CHINESE_NAMES.get(operator.name, [])


@cache
def call_in(framework: str, operator: Operator, dtype: str = "") -> str:
    """The call that the checker makes there, by default on the usual dtype. The function need not exist."""
    if framework not in ADAPTERS or operator.kind is Kind.TOPIC:
        return ""
    fmt = DTYPES[dtype or _usual([fmt.name for fmt in operator.dtypes])]
    signature = next(item for item in Signature.all_of(operator, fmt) if item.to in (None, fmt))
    operands = {name: Operand(fmt, np.zeros((1, 1, 1, fmt.parts), np.int64)) for name in operator.operands}
    keywords: Mapping[str, object] = {"axis": -1} if "axis" in operator.driven else {}
    if operator.kind is Kind.ARRAY:  # whose spelling may depend on the shapes
        layout = ArrayLayouts(signature, np.random.default_rng(0)).smallest
        keywords, formats = layout.keywords, {name: signature.format_of(name) for name in operands}
        operands = {name: Operand(own, unused(own, (1, *layout.frame.shape_of(name)))) for name, own in formats.items()}
    expression = ADAPTERS[framework]().expression(Call.of(signature, operands, (1, 1), keywords))
    return "" if is_refusal(expression) else expression


def working_call(records: Sequence[Record], operator: Operator) -> str:
    """The call in a dtype in which one build gave a result, since only that call is known to exist there."""
    answered = {record.dtype for record in records if record.verdict in ("pass", "variant", "warn", "fail")}
    dtypes = [fmt.name for fmt in operator.dtypes if fmt.name in answered]
    return call_in(records[0].run.build.name, operator, _usual(dtypes)) if dtypes else ""


def _usual(dtypes: Sequence[str]) -> str:
    return next((name for name in ("float32", "int32") if name in dtypes), dtypes[-1])


def dotted_names(operator: Operator) -> list[str]:
    """The function that does the work in each framework's call."""
    starts = (_FUNCTION.search(call_in(framework, operator)) for framework in ADAPTERS)
    return list(dict.fromkeys(start[1] for start in starts if start))
