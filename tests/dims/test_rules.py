"""Single ops against ORT, each at several sizes.

A row is `[domain.]Op<attributes>(operands) [-> outputs] [@opset]`. An operand is a type and a
shape, as in `u8[b,3]`, filled with ones or with what follows `=`. It is a constant unless it names
a size. `i64{1,2}` gives elements, `_` is an omitted operand, and `q` a scale with its zero point.
"""

import itertools
import re

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from onnxruntime.capi import onnxruntime_pybind11_state as state

import shapeviz
from shapeviz.analysis.dims.engine import RULES
from tests.dims.real_runs import inferred, is_refused, run, session_of, sizes_at
from tests.models import text_model

DOMAINS = {
    "": "",
    "ms": "com.microsoft",
    "nchwc": "com.microsoft.nchwc",
    "nhwc": "com.ms.internal.nhwc",
}
TYPES = {"f": "f4", "h": "f2", "d": "f8", "b": "?", "u8": "u1", "i8": "i1"}
TYPES |= {"i16": "i2", "i32": "i4", "i64": "i8"}
SIZES = [
    {"b": 2, "s": 5, "t": 7, "p": 3, "h": 9, "w": 12},
    {"b": 3, "s": 2, "t": 4, "p": 6, "h": 16, "w": 7},
    {"b": 1, "s": 1, "t": 1, "p": 1, "h": 5, "w": 6},
]
WINDOWS = [
    "",
    ",strides=[2,3],pads=[1,0,2,1]",
    ',strides=[3,2],auto_pad="SAME_UPPER"',
    ',strides=[2,1],auto_pad="SAME_LOWER"',
    ',strides=[2,2],auto_pad="VALID"',
]
DILATED = [*WINDOWS, *(f"{window},dilations=[2,2]" for window in WINDOWS[:2])]
SAME_DILATED = [f"{w},dilations=[2,2]{ceil}" for w in WINDOWS[2:] for ceil in ("", ",ceil_mode=1")]
CEILED = [*WINDOWS, *(f"{window},ceil_mode=1" for window in WINDOWS)]


def each(template, *choices):
    """A row for each way to fill the `%s` places. A string's words are choices."""
    lists = [c.split() if isinstance(c, str) else c for c in choices]
    return [template % chosen for chosen in itertools.product(*lists)]


KERNEL = "kernel_shape=[3,2]"
CACHES = "f[b,2,p,8] f[b,2,p,8]"
GROUPED = "ms.GroupQueryAttention<num_heads=4,kv_num_heads=2"
EMBEDDINGS = "i32[b,s] i32[b,s] f[9,8] f[20,8] f[2,8] f[8] f[8]"
RUN = [
    # Quantised.
    *each("ms.QLinear%s(u8[b,1,w] q u8[h,1] q q)", "Add Mul"),
    *each("ms.QLinear%s(u8[b,s] q q)", "LeakyRelu Sigmoid Softmax<opset=13>"),
    "ms.QLinearWhere(b[b,1,1] u8[s,1] q u8[t] q q)",
    *each("ms.QLinearConcat<axis=%s>(q u8[b,s] q u8[b,t] q u8[b,2] q)", "1 -1"),
    *each(f"ms.QLinearAveragePool<{KERNEL}%s>(u8[b,3,h,w] q q)", CEILED),
    *each(f"ms.QLinearAveragePool<{KERNEL},channels_last=1%s>(u8[b,h,w,3] q q)", CEILED),
    *each("ms.QLinearGlobalAveragePool<channels_last=%s>(u8[b,s,h,w] q q)", "0 1"),
    *each("%sQLinearConv<group=2%s>(u8[b,4,h,w] q u8[6,2,3,2] q q)", ["", "ms."], DILATED),
    *each("ms.QLinearConv<channels_last=1%s>(u8[b,h,w,4] q u8[6,4,3,2] q q i32[6])", DILATED),
    *each("ConvInteger<group=1%s>(u8[b,4,h,w] u8[6,4,3,2])", DILATED),
    *each(f"ms.NhwcMaxPool<{KERNEL}%s>(u8[b,h,w,3])", CEILED + DILATED + SAME_DILATED),
    "ms.QGemm(u8[s,t] q u8[t,h] q)",
    "ms.QGemm<transA=1,transB=1>(u8[t,s] q u8[h,t] q i32[h] q)",
    "QLinearMatMul(u8[b,1,s,t] q u8[p,t,h] q q)",
    "ms.MatMulInteger16(i16[b,s,t] i16[t,h])",
    *each("ms.DynamicQuantizeMatMul(f[%s] u8[4,6] f[6] u8[6] f[6])", "b,s,4 4"),
    "ms.MatMulIntegerToFloat(u8[b,s,t] i8[b,t,h] f[] f[])",
    *each("ms.MatMulNBits<K=32,N=6,bits=4,block_size=32>(%s u8[6,1,16] f[6])", "f[b,s,32] f[32]"),
    "ms.MatMulNBits<K=40,N=6,bits=8,block_size=32>(h[s,40] u8[6,2,32] h[6,2] u8[6,2] _ h[6])",
    "ms.MatMulBnb4<K=32,N=6,block_size=32,quant_type=1>(f[b,s,32] u8[96] f[6])",
    "ms.MatMulBnb4<K=32,N=6,block_size=32,quant_type=1,transB=0>(f[b,s,6] u8[96] f[6])",
    "ms.GatherBlockQuantized<bits=4,block_size=16>(u8[5,16] i64[b,s] f[5,2])",
    "ms.GatherBlockQuantized<bits=8,block_size=16>(u8[5,32] i32[s] h[5,2])",
    "ms.GatherBlockQuantized<bits=2,block_size=16>(u8[5,8] i32[s] f[5,2])",
    *each("ms.QuantizeLinear(f[b,s] f[]%s)", ["", " i8[]", " i16[]"]),
    "ms.DequantizeLinear(u8[b,s] q)",
    "ms.DynamicQuantizeLSTM<hidden_size=3>"
    "(f[s,b,4] u8[1,4,12] u8[1,3,12] _ _ f[1,b,3] f[1,b,3] _ f[1] u8[1] f[1] u8[1]) -> 3",
    'ms.DynamicQuantizeLSTM<hidden_size=3,direction="bidirectional">'
    "(f[s,b,4] u8[2,4,12] u8[2,3,12] _ _ _ _ _ f[2] u8[2] f[2] u8[2]) -> 3",
    # Fused.
    *each("ms.%s(f[b,s,4])", "Gelu FastGelu QuickGelu Trilu"),
    *each("ms.%s(f[b,s,4] f[4])", "BiasGelu FastGelu"),
    *each('ms.FusedConv<activation="Relu"%s>(f[b,4,h,w] f[6,4,3,2] f[6])', DILATED),
    'ms.FusedConv<activation="Relu">(f[b,4,h,w] f[6,4,1,1] f[6] f[b,6,h,w])',
    'ms.FusedGemm<activation="Relu",transA=1>(f[t,s] f[t,h] f[h])',
    *each("ms.%s<transA=1,transB=1>(f[b,1,t,s] f[p,h,t])", "FusedMatMul TransposeMatMul"),
    "ms.FusedMatMul<transA=1,transB=1>(f[t] f[b,h,t])",
    "ms.FusedMatMul<transA=1,transB=1>(f[b,t,s] f[t])",
    "ms.FusedMatMul<transBatchA=1>(f[s,b,p,t] f[b,p,t,h])",
    "ms.FusedMatMul<transBatchA=1,transA=1,transBatchB=1,transB=1>(f[t,b,p,s] f[h,b,p,t])",
    *each("ms.SkipLayerNormalization(f[b,s,8] f[%s] f[8] f[8]) -> 4", "b,s,8 1,s,8 s,8"),
    "ms.SkipSimplifiedLayerNormalization(f[s,8] f[s,8] f[8]) -> 4",
    "ms.SkipSimplifiedLayerNormalization(h[b,s,8] h[b,s,8] h[8]) -> 4",
    "SimplifiedLayerNormalization(f[b,s,8] f[8]) -> 2",
    "SimplifiedLayerNormalization<axis=1>(h[b,s,8] h[s,8]) -> 2",
    *each(f"ms.EmbedLayerNormalization({EMBEDDINGS}%s) -> 3", ["", " i32[b,s]", " _ i32[1,s]"]),
    "ms.EmbedLayerNormalization(i32[b,s] _ f[9,8] f[2,8] _ f[8] f[8] _ i32[b,s]) -> 2",
    "ms.QEmbedLayerNormalization(i32[b,s] i32[b,s] u8[9,8] u8[20,8] u8[2,8] u8[8] u8[8] i32[b,s] "
    "f[] f[] f[] f[] f[] u8[] u8[] u8[] u8[] u8[]) -> 2",
    *each("ms.RotaryEmbedding(f[%s] i64[b,s] f[20,4] f[20,4])", "b,s,16 b,2,s,8"),
    "ms.MoE<k=1>(f[b,s,4] f[b*s,2] f[2,8,4] _ f[2,4,8])",
    'ms.QMoE<k=1,activation_type="swiglu",swiglu_fusion=1,expert_weight_bits=8>'
    "(f[s,16] f[s,2] u8[2,32,16] f[2,32] _ u8[2,16,16] f[2,16])",
    # Attention.
    *each("ms.Attention<num_heads=2>(f[b,s,8] f[8,48] f[48]%s)", ["", " i32[b]", " i32[b,s]"]),
    "ms.Attention<num_heads=2,qkv_hidden_sizes=[8,8,32]>(f[b,s,8] f[8,48] f[48])",
    "ms.Attention<num_heads=2>(f[b,s,8] f[8,48] f[48]) -> 2",
    "ms.Attention<num_heads=2>(f[b,s,8] f[8,48] f[48] i32[b,p+s] f[2,b,2,p,8]) -> 2",
    "ms.QAttention<num_heads=2>(u8[b,s,8] u8[8,48] f[48] f[] f[])",
    "ms.QAttention<num_heads=2>(u8[b,s,8] u8[8,48] f[48] f[] f[] _ _ _ f[2,b,2,p,8]) -> 2",
    "ms.MultiHeadAttention<num_heads=2>(f[b,s,16] f[b,s,16] f[b,s,16] _ _ f[1,2,s,s])",
    *each(
        "ms.MultiHeadAttention<num_heads=2>(f[b,s,16] %s) -> %s",
        [
            "f[b,t,16] f[b,t,16]",
            "f[b,t,16] f[b,t,24] f[56] i32[b,t]",
            "f[b,2,t,8] f[b,2,t,8]",
            f"f[b,s,16] f[b,s,16] _ _ _ {CACHES}",
            f"f[b,t,16] f[b,t,16] _ _ _ {CACHES}",
        ],
        "1 3 4",
    ),
    "ms.MultiHeadAttention<num_heads=2>"
    "(f[b,1,16] f[b,1,16] f[b,1,16] _ _ _ f[b,2,20,8] f[b,2,20,8] i32[1]=p i32[b,1,20]=0) -> 4",
    *each(
        f"{GROUPED}>(%s %s i32[b]=s-1 i32[]=s) -> 3",
        ["f[b,s,32] f[b,s,16] f[b,s,16]", "f[b,s,64] _ _"],
        ["_ _", "f[b,2,20,8] f[b,2,20,8]"],
    ),
    f"{GROUPED},qk_output=1>(f[1,s,64] _ _ f[1,2,p,8] f[1,2,p,8] i32[1]=p+s-1 i32[]=p+s) -> 4",
    f"{GROUPED}>(f[b,1,64] _ _ {CACHES} i32[b]=p i32[]=p+1) -> 3",
    f"{GROUPED}>(f[b,1,32] f[b,0,16] f[b,0,16] {CACHES} i32[b]=p-1 i32[]=p) -> 3",
    f"{GROUPED}>(f[b,s,64] _ _ {CACHES} i32[b]=p+s-1 i32[]=p+s+t {'_ ' * 9} i32[b]=s) -> 3",
    f'{GROUPED},k_quant_type="PER_TENSOR",v_quant_type="PER_TENSOR",kv_cache_bit_width=4>'
    "(f[b,1,128] _ _ u8[b,2,p,8] u8[b,2,p,8] i32[b]=p i32[]=p+1 _ _ _ _ _ f[1] f[1]) -> 3",
    f"{GROUPED},sliding_window_cache=1,local_window_size=4>"
    "(f[b,1,64] _ _ f[b,2,4,8] f[b,2,4,8] i32[b]=h i32[]=h+1) -> 3",
    "ms.MultiHeadAttention<num_heads=2>"
    "(f[b,1,16] f[b,1,16] f[b,1,16] _ _ _ f[b,2,20,8] f[b,2,20,8] i32[1]=p) -> 3",
    # Blocked.
    *each("nchwc.Conv<group=1%s>(f[b,16,h,w] f[32,16,3,2])", DILATED),
    *each(f"nchwc.%sPool<{KERNEL}%s>(f[b,16,h,w])", "Max Average", CEILED),
    *each("nchwc.Global%sPool(f[b,16,h,w])", "Max Average"),
    "nchwc.Upsample<scales=[1,1,2,3]>(f[b,16,h,w])",
    *each("nchwc.ReorderInput(f[b,%s,h,w])", "12 32"),
    "nchwc.ReorderInput<channels_last=1>(f[b,h,w,16])",
    *each("nchwc.ReorderOutput<channels=10,channels_last=%s>(f[b,16,h,w])", "0 1"),
    # ORT's other ops.
    "ms.CDist(f[s,t] f[h,t])",
    *each("ms.ExpandDims(f[b,s] i32[]=%s)", "0 2 -1 -3"),
    "ms.GatherND(f[b,s,t] i64[h,2]=0)",
    "ms.GridSample(f[b,3,h,w] f[b,s,t,2])",
    "ms.Inverse(f[b,1,1])",
    *each(f"ms.MaxpoolWithMask<{KERNEL}%s>(f[b,3,h,w] i32[b,3,h,w])", WINDOWS),
    "ms.Range(i64[]=1 i64[]=h i64[]=2)",
    "ms.Range(i64[]=1 i64[]=h)",
    # Standard ops, where ONNX's node tests leave a case out.
    *each(f"%sPool<{KERNEL}%s>(f[b,3,h,w])", "Max Average Lp", CEILED + DILATED + SAME_DILATED),
    *each("ConvTranspose<group=2%s>(f[b,4,h,w] f[4,3,3,2])", DILATED + SAME_DILATED[::2]),
    *each("ConvTranspose<output_padding=[1,0]%s>(f[b,4,h,w] f[4,3,3,2])", WINDOWS[1:]),
    "ConvTranspose<strides=[2,2],output_shape=[6,7]>(f[b,4,3,3] f[4,3,3,3])",
    *each("MaxUnpool<kernel_shape=[2],strides=[2],pads=[%s,0]>(f[b,1,w] i64[b,1,w]=0)", "0 1"),
    *each("%s<alpha=1.0,beta=1.0>(f[b,s]) @9", "Affine ScaledTanh ParametricSoftplus"),
    "Scale<scale=2.0>(f[b,s]) @9",
    "ImageScaler<scale=1.0,bias=[0.0]>(f[b,1,h,w]) @9",
    "DynamicSlice(f[b,h] i64{1} i64{-1} i64{1}) @9",
    "Slice<starts=[-3],ends=[99],axes=[1]>(f[b,h]) @9",
    "Pad<pads=[0,1,2,-1]>(f[b,h]) @10",
    "Split<axis=1,split=[1,3]>(f[b,4]) -> 2 @11",
    "Split<axis=1>(f[b,2*s]) -> 2 @13",
    "TopK<k=2>(f[b,h]) -> 2 @9",
    "Upsample<scales=[1.0,1.0,1.5,2.0]>(f[b,1,h,w]) @7",
    "Upsample(f[b,1,h,w] f{1,1,1.5,2.25}) @9",
    "Resize(f[b,1,h,w] f{1,1,0.3,2.25}) @10",
    "Resize(f[b,1,h,w] f{} f{} i64{1,1,4,5}) @11",
    "Resize<axes=[-1,-2]>(f[b,1,h,w] _ f{2,0.5})",
    'Resize<coordinate_transformation_mode="tf_crop_and_resize">(f[h,w] f{0,0,0.5,0.5} f{2,2})',
    *each("Dropout(f[b,s]) -> 2 @%s", "7 10 13"),
    *each("Squeeze(f[b,1,s]%s)", ["", " i64{}", " i64{-2}"]),
    *each("ReduceSum<keepdims=0,noop_with_empty_axes=%s>(f[b,s]%s)", "0 1", ["", " i64{}"]),
    *each("Flatten<axis=%s>(f[b,s,t])", "0 -1 3"),
    *each("Shape<%s>(f[b,s,t])", "start=-9 end=-1 start=2,end=1"),
    "Reshape<allowzero=1>(f[b,0] i64{0,4})",
    'Pad<mode="wrap">(f[b,s] i64{0,3,0,9})',
    "Gemm<transB=1>(f[s,t] f[h,t] f[1])",
    *each("MatMul(f[%s] f[%s])", "t b,s,t", "t b,t,h"),
    *each('Einsum<equation="%s">(f[b,s,t] f[b,t,h])', "bij,bjk ...ij,...jk Zij,Zja"),
    'Einsum<equation="b...j,bjk->k...">(f[b,s,t] f[b,t,h])',
    "GatherND<batch_dims=1>(f[b,s,t] i64[b,h,1]=0)",
    "OneHot<axis=0>(i64[b,s] f{3.5} h{0,1})",
    "LayerNormalization<axis=1>(h[b,s,8] h[s,8]) -> 3",
    "RMSNormalization(f[b,s,8] f[8]) @23",
    "BatchNormalization<training_mode=1>(f[b,3,s] f[3] f[3] f[3] f[3]) -> 3",
    'GRU<hidden_size=2,direction="bidirectional">(f[s,b,t] f[2,6,t] f[2,6,2]) -> 2',
    *each("STFT<onesided=%s>(f[b,h,1] i64[]=2 %s)", "0 1", ["f[4]", "_ i64[]=5", "f[3] i64[]=3"]),
    *each("DFT<onesided=%s>(f[b,h,w,1]%s) @%s", "0 1", ["", " i64[]=6"], "17 20"),
    "Range(f[]=0.5 f[]=4 f[]=0.7)",
    *each(
        "Attention%s -> 4 @23",
        [
            "(f[b,4,s,8] f[b,2,t,8] f[b,2,t,6] _ f[b,2,p,8] f[b,2,p,6])",
            "<q_num_heads=4,kv_num_heads=2>(f[b,s,32] f[b,t,16] f[b,t,12] _ f[b,2,p,8] f[b,2,p,6])",
        ],
    ),
]  # fmt: skip

BY_SCHEMA = [
    "ms.BiasAdd(f[b,s,8] f[8] f[b,s,8])",
    "ms.BiasDropout(f[b,s,8] f[8]) -> 2",
    "ms.BiasSoftmax<is_inner_broadcast=0>(f[b,s,8] f[s,8])",
    "ms.BiasSplitGelu(f[b,s,8] f[8])",
    "ms.DecoderMaskedSelfAttention<num_heads=2,past_present_share_buffer=1>"
    "(f[b,1,16] f[16,48] f[48] _ f[2,b,2,p,8] _ i32[1]) -> 2",
    "ms.Attention<num_heads=2,past_present_share_buffer=1>"
    "(f[b,s,16] f[16,48] f[48] _ f[2,b,2,p,8] _ i32[1]) -> 2",
    "ms.MultiHeadAttention<num_heads=2>(f[b,s,2,3,8])",
    "ms.MultiHeadAttention<num_heads=2>(f[b,s,16] f[b,t,2,2,8])",
    "ms.MultiHeadAttention<num_heads=2>(h[b,s,16] h[b,t,16] h[b,t,16]) -> 4",
    'ms.FusedMatMulActivation<activation="Relu",transB=1>(f[b,s,t] f[h,t])',
    "ms.GemmFastGelu(f[b,s,t] f[t,h] f[h])",
    "ms.GemmaRotaryEmbedding(f[b,s,8] h[b,2,s,8] h[b,2,s,8] h[b,2,s,8] h[b,2,s,8]) -> 2",
    "ms.GroupNorm<activation=0,groups=2>(h[b,h,w,4] f[4] f[4])",
    "ms.SkipGroupNorm<activation=0,groups=2>(f[b,h,w,4] f[4] f[4] f[b,4]) -> 2",
    "ms.LongformerAttention<num_heads=2,window=1>"
    "(f[b,s,8] f[8,24] f[24] f[b,s] f[8,24] f[24] i32[b,s])",
    *each(f"ms.NhwcConv<{KERNEL},group=2%s>(f[b,h,w,4] f[6,3,2,2])", DILATED),
    *each("ms.NhwcFusedConv<group=2%s>(h[b,h,w,4] h[6,2,3,2])", DILATED),
    *each("ms.QLinearReduceMean<axes=[1,-1],keepdims=%s>(u8[b,s,t,h] q q)", "0 1"),
    *each("nhwc.Conv<group=2%s>(f[b,h,w,4] f[6,2,3,2])", DILATED),
    *each("nhwc.ConvTranspose<group=2%s>(f[b,h,w,4] f[4,3,3,3])", DILATED),
    "nhwc.QLinearConv(u8[b,h,w,4] q u8[6,4,3,2] q q)",
    *each(f"nhwc.%sPool<{KERNEL}%s>(f[b,h,w,3])", "Max Average", WINDOWS),
    *each("nhwc.%s(f[b,h,w,3])", "GlobalAveragePool GlobalMaxPool LRN<size=1>"),
    "nhwc.BatchNormalization(f[b,h,w,3] f[3] f[3] f[3] f[3])",
    "nhwc.InstanceNormalization(f[b,h,w,3] f[3] f[3])",
    "nhwc.GridSample(f[b,h,w,3] f[b,s,t,2])",
    "nhwc.Resize(f[b,h,w,3] _ f{1,2,3,1})",
    "nhwc.DepthToSpace<blocksize=2>(f[b,h,w,8])",
    "nhwc.SpaceToDepth<blocksize=2>(f[b,2*h,2*w,3])",
]


def parsed(row):
    pattern = r"(?:(\w+)\.)?(\w+)(<.*>)?\((.*)\)(?: -> (\d))?(?: @(\d+))?"
    domain, op, attributes, operands, outputs, opset = re.fullmatch(pattern, row).groups("")
    operands = operands.replace("q", "f[] u8[]").split()
    return DOMAINS[domain], op, attributes, operands, int(outputs or 1), int(opset or 19)


def array_of(operand, sizes):
    kind, bracket, inside, fill = re.fullmatch(r"(\w+)([\[{])(.*)[]}]=?(.*)", operand).groups()
    numbers = eval(f"[{inside}]", {}, sizes)
    if bracket == "{":
        return np.array(numbers, TYPES[kind])
    return np.full(numbers, eval(fill or "1", {}, sizes), TYPES[kind])


def built(row, sizes, is_symbolic=True):
    """The row's model, and what to feed it."""
    domain, op, attributes, operands, count, opset = parsed(row)
    names = ["" if operand == "_" else f"x{at}" for at, operand in enumerate(operands)]
    outputs = [f"y{at}" for at in range(count)]
    node = onnx.parser.parse_node(f"y = {op}{attributes}()")
    node.domain, node.input[:], node.output[:] = domain, names, outputs
    graph, feeds = onnx.helper.make_graph([node], "g", [], []), {}
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
    for name, operand in zip(names, operands, strict=True):
        if not name:
            continue
        array = array_of(operand, sizes)
        if not re.search(r"[\[{].*[a-z]", operand):
            graph.initializer.append(onnx.numpy_helper.from_array(array, name))
            continue
        dims = re.findall(r"[^,]+", re.search(r"\[(.*)]", operand)[1])
        shape = [int(d) if d.isdigit() else d for d in dims] if is_symbolic else array.shape
        elem_type, feeds[name] = onnx.helper.np_dtype_to_tensor_dtype(array.dtype), array
        graph.input.append(onnx.helper.make_tensor_value_info(name, elem_type, shape))
    if (domain, op, count) == (DOMAINS["ms"], "MultiHeadAttention", 4):
        graph.output[3].type.tensor_type.elem_type = onnx.TensorProto.FLOAT  # ORT infers none.
    versions = {domain: 1, "": opset, DOMAINS["nhwc"]: opset}
    opsets = [onnx.helper.make_opsetid(*entry) for entry in versions.items()]
    return onnx.helper.make_model(graph, opset_imports=opsets, ir_version=10), feeds


def by_running(row, sizes):
    proto, feeds = built(row, sizes)
    return run(session_of(proto), feeds)


def by_schema(row, sizes):
    """What ORT infers as it loads the model, before it finds that the CPU has no kernel."""
    proto, _ = built(row, sizes, is_symbolic=False)
    loaded = state.InferenceSession(ort.SessionOptions(), proto.SerializeToString(), False, False)
    return {
        output.name: (
            tuple(output.shape),
            onnx.TensorProto.DataType.Value(output.type[7:-1].upper()),
        )
        for output in loaded.outputs_meta
        if output.shape
    }


@pytest.mark.parametrize(
    ("row", "oracle"), [*((r, by_running) for r in RUN), *((r, by_schema) for r in BY_SCHEMA)]
)
def test_the_formulas_give_orts_shapes_and_types(row, oracle):
    model = shapeviz.load(built(row, SIZES[0])[0])
    for numbers in SIZES:
        real, sizes = oracle(row, numbers), sizes_at(model, built(row, numbers)[1])
        assert real
        assert inferred(sizes, real) == real, numbers
        assert not is_refused(sizes), numbers
        assert sizes.choice.fits_formulas or numbers is not SIZES[0]


def test_every_rule_for_an_op_of_orts_has_a_row():
    assert {key for key in RULES if key[0]} <= {parsed(row)[:2] for row in RUN + BY_SCHEMA}


@pytest.mark.parametrize("channels", [4, 8, 12, 20, 24, 32])
@pytest.mark.parametrize(
    "first", ["Conv(x,k)", "Conv<group={}>(x,d)", "MaxPool<kernel_shape=[2,2]>(x)"]
)
def test_channels_are_padded_to_this_cpus_blocks(first, channels, tmp_path):
    weights = {"k": (channels, channels, 3, 3), "d": (channels, 1, 3, 3), "m": (5, channels, 1, 1)}
    nodes = f"a={first.format(channels)} y=Conv(a,m)"
    proto = text_model(
        f"g (float[b,{channels},h,w] x) => (y) {{{nodes}}}",
        **{name: np.ones(shape, np.float32) for name, shape in weights.items()},
    )
    options = ort.SessionOptions()
    options.optimized_model_filepath, options.log_severity_level = str(tmp_path / "m.onnx"), 4
    ort.InferenceSession(proto.SerializeToString(), options)
    blocked = onnx.load(tmp_path / "m.onnx")
    inner = [node.output[0] for node in blocked.graph.node[:-1]]
    blocked.graph.output.extend(onnx.ValueInfoProto(name=name) for name in inner)
    feeds = {"x": np.ones((2, channels, 6, 7), np.float32)}
    real = run(session_of(blocked), feeds)
    assert inferred(sizes_at(shapeviz.load(blocked), feeds), real) == real
