// One row of a terminal, and how rows become lines of text.
import { fit, showAddresses } from "./columns.ts"

export interface Row {
  readonly text: string
  readonly width: number
  /** Whether its line goes on in the next row. */
  readonly wraps: boolean
  /** Whether a move or an erasure has shaped it. Blanks at the end of such a row are not part of the text. */
  readonly drawn: boolean
  /** The cursor in the log at which it was begun. */
  readonly mark: number
}

/** Some text, with its newline if it has one, and the cursor in the log at which it was begun. */
export type MarkedText = Pick<Row, "text" | "mark">

export const emptyRow: Row = { text: "", width: 0, wraps: false, drawn: false, mark: 0 }

/** Fills a column that was written before rendering began. A program's text never holds a control character. */
export const unseen = "\x03"

/** A row's text from the first column that has been seen. */
export const seen = (text: string): string =>
  text.includes(unseen) ? text.replace(/^\x03+/, "").replaceAll(unseen, " ") : text

/** Replaces the columns from `from` up to `to` by a text of this width. A character that is cut becomes blanks. */
export const spliced = (row: Row, from: number, to: number, text: string, width: number): Row => {
  const start = fit(row.text, from)
  let end = fit(row.text, to, start.index, start.column)
  for (let limit = to + 1; end.column < to && end.index < row.text.length; limit++) {
    end = fit(row.text, limit, end.index, end.column)
  }
  const before = row.text.slice(0, start.index) + " ".repeat(from - start.column)
  const after = " ".repeat(Math.max(0, end.column - to)) + row.text.slice(end.index)
  const total = from + width + Math.max(0, row.width - to)
  return { text: before + text + after, width: total, wraps: row.wraps, drawn: true, mark: row.mark }
}

export const isBlank = ({ text, drawn }: Row): boolean => (drawn ? seen(text).trimEnd() : seen(text)) === ""

/** The text of a row that the cursor has left. */
export const finished = ({ text, wraps, drawn, mark }: Row): MarkedText => ({
  text: showAddresses(drawn && !wraps ? seen(text).trimEnd() : seen(text)) + (wraps ? "" : "\n"),
  mark,
})

/** The rows down to the last that shows something. The cursor's row keeps its blanks up to the cursor, as a prompt's. */
export const shown = (rows: ReadonlyArray<Row>, x: number, y: number): Array<MarkedText> => {
  const last = rows.findLastIndex((row, index) => !isBlank(row) || (index < y && !row.drawn))
  return rows.slice(0, last + 1).map((row, index) => {
    if (index < y || (row.wraps && index < last)) return finished(row)
    const whole = seen(row.text)
    const text = row.drawn ? whole.trimEnd() : whole
    const blanks = index === y && text !== "" ? Math.max(0, x - row.width + whole.length - text.length) : 0
    return { text: showAddresses(text) + " ".repeat(blanks) + (index < last ? "\n" : ""), mark: row.mark }
  })
}

export const textOf = (texts: ReadonlyArray<MarkedText>): string => texts.map(({ text }) => text).join("")
