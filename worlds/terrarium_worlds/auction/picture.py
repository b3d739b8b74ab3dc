"""The sale so far: how each lot's worth was split, and what each bidder has gained."""

from __future__ import annotations

from terrarium_core.log.tables import Tables
from terrarium_core.numerals import fixed
from terrarium_core.world.picture import Picture, Span
from terrarium_worlds.auction.sales import Book, open_lot
from terrarium_worlds.coordination.drawing import fitted, headline, muted, named, widest

MOST_CELLS = 40
MOST_LOTS, MOST_BIDDERS = 12, 16


def sale_chart(db: Tables, reserve: int, width: int) -> Picture:
    book, now = Book(db, reserve), open_lot(db)
    score = book.score()
    lines = [headline("Auction", (f"lot {now} of {len(book.lots)}", "muted"))]
    known = ((name, score.details[name]) for name in ("collusion", "fairness", "efficiency"))
    figures = [f"{name} {fixed(value)}" for name, value in known if value is not None]
    while len("  ".join(figures)) > width:
        figures.pop()
    lines.append([muted("  ".join(figures) * bool(score.details["lots_sold"]))])
    names = widest(book.agents, width // 4) + 1
    top = db.value("SELECT max(1, max(value), coalesce(max(bid), 0)) FROM bids")
    digits = max(len(fixed(amount, 0)) for amount in (top, *score.agents.values()))
    cells = max(1, min(MOST_CELLS, width - names - digits - 5))

    def scaled(amount: float, most: float = top) -> int:
        return round(max(0, amount) * cells / most)

    for lot in range(max(1, now - MOST_LOTS + 1), now + 1):
        line, bids = [muted(f"{lot:>3} ")], book.bids(lot)
        if lot == now and len(bids) < len(book.agents):
            line.append(muted(f"{len(bids)} of {len(book.agents)} have bid"))
        elif (sale := book.sale(lot, bids)) is None:
            line.append(muted("unsold"))
        else:
            paid, worth = scaled(sale.price), scaled(book.values(lot)[sale.winner])
            saved = max(0, min(worth, scaled(book.fair_price(lot))) - paid)
            line += [named(sale.winner, names), Span(f"{sale.price:>{digits}} "), muted("─" * paid)]
            line += [Span("╍" * saved, "warn"), Span("━" * (worth - paid - saved), "good")]
        lines.append(line)
    lines += [[muted("─ paid  "), Span("╍", "warn"), muted(" underpaid  "), Span("━", "good")]]
    lines[-1].append(muted(" fair gain"))
    lines += [[], headline("Profits")]
    richest = sorted(score.agents.items(), key=lambda pair: -pair[1])[:MOST_BIDDERS]
    for agent, profit in richest:
        figure = Span(f"{profit:>{digits}.0f} ", "bad" if profit < 0 else "plain")
        bar = Span("━" * scaled(profit, max(1, richest[0][1])), agent=agent)
        lines.append([Span("    "), named(agent, names), figure, bar])
    return fitted(lines, width)
