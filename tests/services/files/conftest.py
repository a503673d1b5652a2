import pytest

from tests.services.files.reading import read_file


@pytest.fixture
def load(tmp_path):
    def write_and_read(name, data, content="tips", **options):
        path = tmp_path / name
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        return read_file(path, content, **options)

    return write_and_read
