// Our own handlers for escape sequences on which the emulator would hang, throw or depart from real terminals.
import type { Terminal } from "@xterm/headless"
import { coreOf } from "./internals.ts"

/** The largest parameter that the real xterm accepts. */
const mostRepeats = 65_535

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

/** The emulator repeats an operation as often as an escape says, so without these bounds twelve bytes could take hours. */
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
  // The emulator inserts, deletes and scrolls one row at a time, which takes 40 ms on the largest screen. So
  // we move all rows but the last in one pass.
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

/** In origin mode the emulator adds the top margin to a row that includes it already, so we make relative moves for it. */
export const correctOriginMode = (terminal: Terminal): void => {
  const core = coreOf(terminal)
  const move = (finals: string, target: (x: number, y: number, count: number) => readonly [number, number]): void => {
    for (const final of finals) {
      terminal.parser.registerCsiHandler({ final }, ([count]) => {
        if (!core.coreService.decPrivateModes.origin) return false
        const page = core.buffers.active
        const [x, y] = target(Math.min(page.x, terminal.cols - 1), page.y, Number(count) || 1)
        page.x = Math.max(0, Math.min(x, terminal.cols - 1))
        page.y = Math.max(page.scrollTop, Math.min(y, page.scrollBottom))
        return true
      })
    }
  }
  move("A", (x, y, count) => [x, y - count])
  move("Be", (x, y, count) => [x, y + count])
  move("Ca", (x, y, count) => [x + count, y])
  move("D", (x, y, count) => [x - count, y])
  move("E", (_, y, count) => [0, y + count])
  move("F", (_, y, count) => [0, y - count])
  move("G`", (_, y, count) => [count - 1, y])
}

/** The emulator throws when it erases up to the screen's very last cell. Erasing all has the same effect. */
export const correctErasing = (terminal: Terminal): void => {
  for (const id of [{ final: "J" }, { prefix: "?", final: "J" }]) {
    coreOf(terminal).registerCsiHandler(id, ({ params }) => {
      const { cursorX, cursorY } = terminal.buffer.active
      if (params[0] === 1 && cursorX >= terminal.cols - 1 && cursorY === terminal.rows - 1) params[0] = 2
      return false
    })
  }
}
