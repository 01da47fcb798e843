"""Taking customers' orders."""

from warehouse import Warehouse


def can_ship(warehouse: Warehouse, sku: str, units: int) -> bool:
    available = warehouse.count_unreserved_units(sku)
    return available >= units


def place_order(warehouse: Warehouse, basket: dict[str, int]) -> None:
    for sku, units in basket.items():
        if not can_ship(warehouse, sku, units):
            raise ValueError(f"not enough of {sku}")
    for sku, units in basket.items():
        warehouse.reserve_for_order(sku, units)
