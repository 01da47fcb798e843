"""What is on the shelves."""

from dataclasses import dataclass, field


@dataclass
class Warehouse:
    shelves: dict[str, int] = field(default_factory=dict)
    promised: dict[str, int] = field(default_factory=dict)

    def count_unreserved_units(self, sku: str) -> int:
        return self.shelves.get(sku, 0) - self.promised.get(sku, 0)

    def reserve_for_order(self, sku: str, units: int) -> None:
        self.promised[sku] = self.promised.get(sku, 0) + units

    def receive_delivery(self, sku: str, units: int) -> None:
        self.shelves[sku] = self.shelves.get(sku, 0) + units
