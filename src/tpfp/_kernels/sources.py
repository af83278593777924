import os  # pathlib would add a quarter to the time of `import tpfp`


def _read(name: str) -> bytes:
    with open(os.path.join(FOLDER, name), "rb") as file:
        return file.read()


FOLDER = os.path.dirname(__file__)
_NAMES = sorted(os.listdir(FOLDER)) if os.path.isdir(FOLDER) else []
SOURCES = b"".join(_read(name) for name in _NAMES if name[0].islower() and name.endswith(".py"))
