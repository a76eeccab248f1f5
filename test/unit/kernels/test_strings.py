"""String and parsing kernels. The results and error classes are TensorFlow's."""

import numpy as np
import pytest

from op_cases import case, cases, check, i64, ramp
from ops import assert_tensor, run_op
from tfir import errors
from tfir.dialects.proto import messages
from tfir.dialects.proto.dtypes import DType
from tfir.dialects.tf_type import ShapeAttr

NONE = np.empty(0, object)


def example(**features):
    proto = messages.Example()
    for key, values in features.items():
        proto.features.feature[key].int64_list.value.extend(values)
    return proto.SerializeToString()


def sequence(*steps):
    proto = messages.SequenceExample()
    for values in steps:
        proto.feature_lists.feature_list["s"].feature.add().int64_list.value.extend(values)
    return proto.SerializeToString()


def parse(examples, default, shape):
    """Feature a as a sparse, b as a dense and c as a ragged tensor."""
    ints = [DType.int64]
    inputs = examples, NONE, ["a"], ["b"], ["c"], i64(default)
    types = dict.fromkeys(
        ["Tdense", "sparse_types", "ragged_value_types", "ragged_split_types"], ints
    )
    return run_op("ParseExampleV2", *inputs, num_sparse=1, dense_shapes=[ShapeAttr(shape)], **types)


@cases(
    case("AsString", [[1.5, -np.inf]], [b"0001.50", b"   -inf"], width=7, precision=2, fill="0"),
    case("AsString", [np.complex64([1 - 2j])], [b"(1,-2)"], shortest=True),
    case(
        "StringFormat",
        [ramp(3, 5) / 3, ['a"']],
        b'[[-1.33333337 ... 0.666666687]\n ...\n [0 ... 2]] and ["a\\""]',
        template="%s and %s",
        summarize=1,
    ),
    case("StringJoin", [["a", "b"], "c"], [b"a-c", b"b-c"], separator="-"),
    case("ReduceJoin", [[["a", "b"], ["c", "d"]], [0, 1]], b"a-c-b-d", separator="-"),
    case(
        "UnsortedSegmentJoin", [["a", "b", "c"], [2, 0, 2], 3], [b"b", b"", b"a-c"], separator="-"
    ),
    case(
        "StringSplit",
        [["a,b;;c", ""], ",;"],
        (i64([[0, 0], [0, 1], [0, 2], [0, 3]]), [b"a", b"b", b"", b"c"], i64([2, 4])),
        skip_empty=False,
    ),
    case(
        "StringSplitV2",
        [[" a  b c", "d"], ""],
        (i64([[0, 0], [0, 1], [1, 0], [1, 1]]), [b"a", b"b c", b"d", b""], i64([2, 2])),
        maxsplit=1,
    ),
    case("StringSplitV2", [["a b"], " "], (i64([[0, 0]]), [b"a b"], i64([1, 1])), maxsplit=0),
    case("Substr", [["héllo"], -4, 2], [b"\xc3\xa9l"], unit="UTF8_CHAR"),
    case("Substr", [["abcd", "e"], 1, 2], [b"bc", b""]),
    case("Substr", [["abcd", "e"], 1, -1], [b"bcd", b""]),
    case("StaticRegexReplace", [["aé,", "aé,"]], [b"a-"] * 2, pattern="[^a]+", rewrite="-"),
    case("StringUpper", [["straße"]], [b"STRASSE"], encoding="utf-8"),
    case(
        "StringNGrams",
        [["a", "b", "c"], i64([0, 1, 3])],
        ([b"< a", b"a >", b"< b", b"b c", b"c >"], i64([0, 2, 5])),
        separator=" ",
        ngram_widths=[2],
        left_pad="<",
        right_pad=">",
        pad_width=-1,
        preserve_short_sequences=False,
    ),
    case("EncodeBase64", [[b"\xff\xfe"]], [b"__4"]),
    case("RegexReplace", [["baaé"], "(a*)", r"<\1>"], [b"<>b<aa>\xc3\xa9<>"]),
    case(
        "StaticRegexReplace",
        [["a, b!", "é!?"]],
        [b"a\\ b\\", b"\xc3\xa9\\"],
        pattern="[[:punct:]]+",
        rewrite=r"\\",
    ),
    case("RegexFullMatch", [["ab", "abc"], r"\pL{2}"], [True, False]),
    case(
        "StringToHashBucket",
        [["", "eight by", b"longer than 16 bytes\0"]],
        i64([29283899, 810171340, 755924503]),
        num_buckets=10**9,
    ),
    case("StringToHashBucketFast", [["", "abc"]], i64([34397263, 260161385]), num_buckets=10**9),
    case(
        "StringToHashBucketStrong",
        [["", "eight by", "abc"]],
        i64([171341606, 312980657, 305839229]),
        num_buckets=10**9,
        key=[1, -2],
    ),
    case(
        "UnicodeDecodeWithOffsets",
        [[b"a\xe2\x82\xc3\xa9", b"", b"\xffz"]],
        (i64([0, 3, 3, 5]), [97, 65533, 233, 65533, 122], i64([0, 1, 3, 0, 1])),
        input_encoding="UTF-8",
    ),
    case(
        "UnicodeTranscode",
        [[b"\xff\xfe\xe9\0"]],
        [b"\xc3\xa9"],
        input_encoding="UTF-16",
        output_encoding="UTF-8",
    ),
    case(
        "UnicodeEncode",
        [[65, 0xD800, 0x1F600], i64([0, 1, 3])],
        [b"A", b"\xf0\x9f\x98\x80"],
        output_encoding="UTF-8",
        errors="ignore",
    ),
    case("UnicodeScript", [[-1, 65, 0x4E00, 0x110000]], [-1, 25, 17, -1]),
    case("StringToNumber", [[" 1e3 ", "-inf", "0x10"]], [1000.0, -np.inf, 16.0]),
    case("DecodeRaw", [[b"\0\0\1\2"]], [[258]], out_type=DType.int32, little_endian=False),
    case("DecodeCSV", [['1,"a,""b"', ",c"], [7], NONE], ([1, 7], [b'a,"b', b"c"])),
    case(
        "SerializeTensor",
        [[1, 2]],
        b'\x08\x03\x12\x04\x12\x02\x08\x02"\x08\x01\x00\x00\x00\x02\x00\x00\x00',
    ),
    case(
        "ParseTensor", [b"\x08\x03\x12\x04\x12\x02\x08\x02:\x01\x05"], [5, 5], out_type=DType.int32
    ),
    case(
        "ParseSingleSequenceExample",
        [sequence([1, 2], [], [3]), NONE, "s", ""],
        (i64([[0, 0], [0, 1], [2, 0]]), i64([1, 2, 3]), i64([3, 2])),
        Nfeature_list_sparse=1,
        feature_list_sparse_types=[DType.int64],
        Ncontext_sparse=0,
        Ncontext_dense=0,
        Nfeature_list_dense=0,
        Tcontext_dense=[],
    ),
    case("ReduceJoin", [["a"], 1], errors.OutOfRangeError),
    case("Substr", ["abc", 4, 1], errors.InvalidArgumentError),
    case("DecodeBase64", ["a+b="], errors.InvalidArgumentError),
    case("RegexFullMatch", ["a", "("], errors.InvalidArgumentError),
    case("StringToNumber", ["1_000"], errors.InvalidArgumentError),
    case("StringToNumber", ["2147483648"], errors.InvalidArgumentError, out_type=DType.int32),
    case(
        "UnicodeDecode",
        [[b"\xff"]],
        errors.InvalidArgumentError,
        input_encoding="UTF-8",
        errors="strict",
    ),
    case("DecodeCSV", ['a"b', NONE], errors.InvalidArgumentError),
)
def test_strings(op_type, inputs, expected, attrs):
    check(op_type, inputs, expected, attrs)


def test_examples_parse_to_sparse_padded_and_ragged_tensors():
    results = parse(
        [example(a=[1, 2], b=[3]), example(c=[7, 8]), example(a=[4], b=[5, 6])], 9, (None,)
    )
    expected = [
        i64([[0, 0], [0, 1], [2, 0]]),
        i64([1, 2, 4]),
        i64([3, 2]),
        i64([[3, 9], [9, 9], [5, 6]]),
        i64([7, 8]),
        i64([0, 0, 2, 2]),
    ]
    for actual, wanted in zip(results, expected, strict=True):
        assert_tensor(actual, wanted)


@pytest.mark.parametrize(
    ("serialized", "message"),
    [(example(), "is missing"), (example(b=[1]), "needs 2 values"), (b"\xff", "not a serialized")],
)
def test_a_bad_example_is_refused(serialized, message):
    with pytest.raises(errors.InvalidArgumentError, match=message):
        parse([serialized], [], (2,))


@pytest.mark.parametrize(("encoding", "text"), [("unicode_escape", b"a"), ("shift_jis", b"\x80")])
def test_text_that_icu_might_read_otherwise_is_not_guessed_at(encoding, text):
    with pytest.raises(errors.UnimplementedError):
        run_op("UnicodeDecode", [text], input_encoding=encoding)
