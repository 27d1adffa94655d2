"""Units of measure, by their symbols and their usual names."""

from typing import NamedTuple


class Unit(NamedTuple):
    """`size` is in the dimension's base unit. Each currency is a dimension of its own."""

    dimension: str
    size: float = 1.0

    @property
    def is_money(self) -> bool:
        return self.dimension in _CURRENCIES

    @property
    def measure(self) -> str:
        return "money" if self.is_money else self.dimension


PERCENT = Unit("percent")
SECOND, MINUTE, HOUR, DAY = (Unit("time", size) for size in (1, 60, 3600, 86400))

_CURRENCIES = {
    "dollar": "$ usd us$ r$ c$ a$ cad aud nzd sgd mxn brl dollar dollars dólares pesos reais",
    "euro": "€ eur euro euros евро",
    "pound": "£ gbp",
    "yen": "¥ ￥ jpy cny rmb yen yuan 円 元",
    "franc": "chf",
    "rupee": "₹ inr rupees",
    "rouble": "₽ rub руб рублей",  # noqa: RUF001
    "won": "₩ krw 원",
    "crown": "kr sek nok dkk czk",
    "zloty": "zł pln",
    "lira": "₺ tl",
    "cent": "¢ cent cents pence",
}
_SIZES: dict[str, dict[float, str]] = {
    "percent": {1: "% \uff05 pct percent prozent pourcent"},
    "time": {
        1e-3: "ms msec millis millisecond milliseconds",
        1: "s sec secs second seconds sekunden segundos secondes secondi секунд 秒",
        60: "min mins minute minutes minuten minutos minuti минут 分钟 分",
        3600: "h hr hrs hour hours stunde stunden hora horas heure heures ore uur часа часов 小时 時間",
        86400: "day days tag tage tagen día días dia dias jour jours giorni dagen дня дней 天 日間",
        604800: "week weeks wochen semanas semaines settimane weken недели недель 周 週間",
        2629800: "month months monate monaten meses mois mesi maanden месяцев 个月 か月",
        31557600: "year years jahre jahren años anos ans anni jaar лет",
    },
    "mass": {
        1e-6: "mcg µg",
        1e-3: "mg",
        1: "g gram grams",
        28.3495: "oz ounces",
        453.592: "lb lbs",
        1e3: "kg kilo kilos kilograms кг",
        1e6: "t ton tons tonne tonnes",
    },
    "length": {
        1e-3: "mm",
        1e-2: "cm",
        0.0254: "inch inches",
        0.3048: "ft feet",
        1: "m meter meters metre metres",
        1e3: "km kilometers kilometres км",
        1609.344: "mile miles",
    },
    "volume": {
        1e-3: "ml",
        0.005: "tsp teaspoon teaspoons",
        0.015: "tbsp tablespoon tablespoons",
        1: "l liter liters litre litres",
        3.78541: "gal gallons",
    },
    "data": {
        1: "bytes",
        1e3: "kb",
        2**10: "ki kib",
        1e6: "mb",
        2**20: "mi mib",
        1e9: "gb",
        2**30: "gi gib",
        1e12: "tb",
        2**40: "ti tib",
    },
    "energy": {1: "wh", 1e3: "kwh", 1e6: "mwh"},
    "speed": {1: "km/h kmh kph", 1.609344: "mph", 1.852: "knots", 3.6: "m/s"},
    "temperature": {1: "°c celsius", 5 / 9: "°f fahrenheit"},
}
UNITS = {name: Unit(currency) for currency, names in _CURRENCIES.items() for name in names.split()} | {
    name: Unit(dimension, size)
    for dimension, sizes in _SIZES.items()
    for size, names in sizes.items()
    for name in names.split()
}


def conversions(value: float, unit: Unit, to: Unit) -> tuple[float, ...]:
    """Return what the amount may rightly be called in another unit of its dimension."""
    if unit.dimension != to.dimension:
        return (value / 100,) if unit.dimension == "cent" and to.is_money else ()
    if unit.dimension == "temperature" and unit != to:
        return (value * 1.8 + 32 if unit.size == 1 else (value - 32) / 1.8,)
    exact = value * unit.size / to.size
    if unit.dimension == "data":  # a megabyte is 1,000 or 1,024 kilobytes, whichever symbol it has
        return tuple(exact * 1.024**power for power in range(-4, 5))
    if unit.dimension == "time" and unit != to and min(unit.size, to.size) >= HOUR.size:
        return exact, exact * 1.0146, exact / 1.0146, *([exact * 3] if (unit, to) == (HOUR, DAY) else [])
    return (exact,)
