from typing import Any


def Compiled(query: Any) -> Any:
    return query
