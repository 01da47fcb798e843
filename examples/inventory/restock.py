"""Deciding what to buy. The last line is unfinished on purpose."""

from warehouse import Warehouse


def units_to_buy(warehouse: Warehouse, sku: str, target: int) -> int:
    in_stock = warehouse.
