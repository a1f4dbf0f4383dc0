"""A small project, and a scripted run that changes it in every way that a review can show."""

from pathlib import Path

from tests.support.model_server import Reply, call

CART = '''\
"""A shopping cart."""

from dataclasses import dataclass


@dataclass
class Item:
    name: str
    price: float
    count: int = 1


def subtotal(items):
    print("adding up", items)
    return sum(item.price * item.count for item in items)


def total(items):
    return subtotal(items)
'''
FILES = {
    "shop/cart.py": CART,
    "shop/legacy.py": "RATE = 0.2\n",
    "usage.txt": "Fill a cart.\nAsk for its total.\n",
}
EDITS = [
    ("import dataclass\n", "import dataclass\nfrom shop.tax import with_tax\n"),
    ('    print("adding up", items)\n', ""),
    ("return subtotal(items)", "return with_tax(subtotal(items))"),
]
TAX = "def with_tax(amount):\n    return round(amount * 1.2, 2)\n"
COMMAND = "head -c 64 /dev/zero > rates.bin; mv usage.txt manual.txt; rm shop/legacy.py"
PROMPT = "Add tax to the total"


def make_cart(folder: Path) -> None:
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def adding_tax() -> list[Reply | str]:
    """The model's replies to `PROMPT`."""
    edits = [call("edit", path="shop/cart.py", old_string=a, new_string=b) for a, b in EDITS]
    return [
        Reply(calls=[call("read", path="shop/cart.py")]),
        Reply(calls=[*edits, call("write", path="shop/tax.py", content=TAX)]),
        Reply(calls=[call("bash", command=COMMAND)]),
        "The total now includes tax.",
    ]
