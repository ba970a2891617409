def plural(count: float, noun: str) -> str:
    """Such as "1 day", "0.17 days" or "1,200 days"."""
    figure = f"{count:,.2f}".rstrip("0").rstrip(".")
    return f"{figure} {noun}{'' if figure == '1' else 's'}"
