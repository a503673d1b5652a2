import pyarrow as pa
import pytest

from language.texts import Texts

STRINGS = [None if number % 7 == 0 else "é" * (number % 5) + str(number) for number in range(300)]


@pytest.mark.parametrize("arrow_type", [pa.string(), pa.large_string(), pa.binary()])
@pytest.mark.parametrize("first", [0, 3, 8, 100, 299])
@pytest.mark.parametrize("chunked", [False, True])
def test_from_arrow_respects_slice_offsets(arrow_type, first, chunked):
    column = pa.array(STRINGS).cast(arrow_type).slice(first, 50)
    texts = Texts.from_arrow(pa.chunked_array([column]) if chunked else column)
    expected = [string or "" for string in STRINGS[first : first + 50]]
    assert [texts.get_string(index) for index in range(texts.size)] == expected
