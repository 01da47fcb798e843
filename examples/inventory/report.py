"""The daily stock report."""

from warehouse import Warehouse


def stock_report(warehouse: Warehouse) -> str:
    lines = []
    for sku in sorted(warehouse.shelves):
        free = warehouse.count_unreserved_units(sku)
        lines.append(f"{sku}: {free}")
    return "\n".join(lines)
