"""Reading the TOML files that users write, and finding the shipped ones."""

import tomllib
from pathlib import Path
from typing import Any

from fer3d.errors import UserError

MAX_BYTES = 1 << 20

_PACKAGE = Path(__file__).resolve().parent
# An editable install holds stale copies in `_data`, so a checkout's own files come first.
SHIPPED = _PACKAGE.parents[1] if _PACKAGE.parent.name == "core" else _PACKAGE / "_data"


def read_toml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UserError(f"{path}: larger than 1 MB, the limit for a TOML file. Check the path.")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        raise UserError(f"{path}: not UTF-8 text, as TOML must be. Save it as UTF-8.") from error
    except RecursionError as error:
        raise UserError(f"{path}: its tables or lists nest too deeply. Flatten them.") from error
    except tomllib.TOMLDecodeError as error:
        raise UserError(
            f"{path}: not valid TOML: {error}. Put text in straight quotes, and a Windows path in "
            "single ones: 'C:\\scans'."
        ) from error
