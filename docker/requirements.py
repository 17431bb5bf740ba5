"""Print what an image needs, from pyproject.toml: python docker/requirements.py api|worker"""

import re
import sys
import tomllib
from pathlib import Path

MODELS = re.compile(r"^ *# Models\..*?^ *# Everything else\.", re.MULTILINE | re.DOTALL)


def requirements(pyproject: str, image: str) -> list[str]:
    if image == "api":
        pyproject, found = MODELS.subn("", pyproject)
        if found != 1:
            sys.exit('pyproject.toml must list "# Models." and then "# Everything else."')
    project = tomllib.loads(pyproject)["project"]
    # Both get the embedder, since the API must resolve a prompt as the workers do.
    return project["dependencies"] + project["optional-dependencies"]["semantic"]


if __name__ == "__main__":
    if sys.argv[1:] not in (["api"], ["worker"]):
        sys.exit(__doc__)
    print(*requirements(Path("pyproject.toml").read_text("utf-8"), sys.argv[1]), sep="\n")
