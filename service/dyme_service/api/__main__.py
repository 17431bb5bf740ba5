"""Print the API's description: python -m dyme_service.api > openapi.yaml"""

import sys

import yaml

from dyme_service.api.app import Application

if __name__ == "__main__":
    document = Application().openapi()
    yaml.safe_dump(document, sys.stdout, sort_keys=False, allow_unicode=True, width=100)
