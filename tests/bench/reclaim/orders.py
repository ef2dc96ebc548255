"""Prints the services' data: a shop's orders, one JSON object of about 1 KiB on each line."""

import json
import random
import string

ORDERS = 32_000


def main() -> None:
    dice = random.Random(1)
    words = ["".join(dice.choices(string.ascii_lowercase, k=dice.randint(3, 9))) for _ in range(2000)]
    # Words are as unevenly used as in a real language.
    weights = [1 / rank for rank in range(1, len(words) + 1)]

    def text(length: int) -> str:
        return " ".join(dice.choices(words, weights, k=length))

    products = [(f"{dice.getrandbits(32):08x}", text(4), dice.randint(100, 20000)) for _ in words]
    for number in range(ORDERS):
        items = [
            {"sku": sku, "title": title, "unit_price": price, "currency": "EUR", "count": dice.randint(1, 3)}
            for sku, title, price in dice.choices(products, weights, k=dice.randint(3, 8))
        ]
        order = {
            "number": number,
            "token": f"{dice.getrandbits(128):032x}",
            "created_at": 1_700_000_000 + 60 * number + dice.randrange(60),
            "status": dice.choice(["paid", "shipped", "delivered", "returned"]),
            "customer": {"name": text(2), "email": f"{text(1)}@example.com", "street": text(3)},
            "items": items,
            "note": text(dice.randint(0, 12)),
        }
        print(json.dumps(order))


if __name__ == "__main__":
    main()
