// Bounds on the time and the memory that one escape sequence can take.
import type { Terminal } from "@xterm/headless"
import { coreOf, type StringParser } from "./internals.ts"

/** What xterm itself allows any parameter. */
const mostRepeats = 65_535

/** The characters that are kept of a title, or of any other sequence that holds a text. */
export const longestString = 4096

const fewRows = 4

/** Moves the rows from `top` to the bottom margin down by this many, or up, and blanks those that come free. */
const shiftRows = (terminal: Terminal, top: number, by: number): void => {
  const { buffers, _inputHandler: handler } = coreOf(terminal)
  const { lines, ybase, scrollTop, scrollBottom } = buffers.active
  if (top < scrollTop || top > scrollBottom) return
  const rows = Array.from({ length: scrollBottom + 1 - top }, (_, index) => lines.get(ybase + top + index))
  const freed = by > 0 ? rows.splice(-by) : rows.splice(0, -by)
  for (const row of freed) {
    row.fill(buffers.active.getNullCell(handler._eraseAttrData()))
    row.isWrapped = false
  }
  for (const [index, row] of (by > 0 ? [...freed, ...rows] : [...rows, ...freed]).entries()) {
    lines.set(ybase + top + index, row)
  }
}

/** Without this, the emulator repeats an operation as often as an escape says, which twelve bytes can make hours. */
export const boundCounts = (terminal: Terminal): void => {
  const core = coreOf(terminal)
  const lower = (finals: string, to: (count: number) => number): void => {
    for (const final of finals) {
      core.registerCsiHandler({ final }, ({ params }) => {
        params[0] = to(params[0] ?? 0)
        return false
      })
    }
  }
  // The emulator inserts, deletes and scrolls one row at a time, so all but the last are done for it in one pass.
  for (const final of "LMST") {
    lower(final, (count) => {
      if (count <= fewRows) return count
      const top = "LM".includes(final) ? terminal.buffer.active.cursorY : core.buffers.active.scrollTop
      shiftRows(terminal, top, "LT".includes(final) ? count - 1 : 1 - count)
      return 1
    })
  }
  // Moving by tab stops changes nothing past this count.
  lower("IZ", (count) => Math.min(count, terminal.cols))
  // Once a repeated character has filled the screen, whole rows of it are left out. Only the scrollback shows that.
  lower("b", (asked) => {
    const { cols, rows, buffer } = terminal
    const { baseY, cursorX, cursorY } = buffer.active
    const width = (core._inputHandler._parser.precedingJoinState >> 1) & 3 || 1
    const repeated = buffer.active.getLine(baseY + cursorY)?.getCell(cursorX - width)
    const count = Math.min(asked, Math.floor(mostRepeats / (repeated?.getChars().length || 1)))
    const perRow = Math.floor(cols / width)
    // In insert mode each character moves the rest of its row, so there one row counts as the screen.
    const filling = perRow * (terminal.modes.insertMode ? 1 : rows + 1)
    return count > filling ? filling + (count % perRow) : count
  })
}

/** Without this, the emulator keeps ten million characters of each title, and stacks ten titles. */
export const boundStrings = (terminal: Terminal): void => {
  const { _oscParser: osc, _dcsParser: dcs } = coreOf(terminal)._inputHandler._parser
  let room = 0
  const [start, hook] = [osc.start.bind(osc), dcs.hook.bind(dcs)]
  osc.start = () => {
    room = longestString
    start()
  }
  dcs.hook = (...args) => {
    room = longestString
    hook(...args)
  }
  for (const parser of [osc, dcs] satisfies Array<StringParser>) {
    const put = parser.put.bind(parser)
    parser.put = (data, from, to) => {
      const taken = Math.min(room, to - from)
      room -= taken
      if (taken > 0) put(data, from, from + taken)
    }
  }
}
