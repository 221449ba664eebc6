// Bounds on the time and the memory that one escape sequence can take.
import type { Terminal } from "@xterm/headless"
import { coreOf, type StringParser } from "./internals.ts"

/** What xterm itself allows any parameter. */
const mostRepeats = 65_535

/** The characters that are kept of a title, or of any other sequence that holds a text. */
export const longestString = 4096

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
  // Inserting, deleting and scrolling lines, and moving by tab stops, change nothing past these counts.
  lower("LMST", (count) => Math.min(count, terminal.rows))
  lower("IZ", (count) => Math.min(count, terminal.cols))
  // Once a repeated character has filled the screen, whole rows of it are left out. Only the scrollback shows that.
  lower("b", (asked) => {
    const { cols, rows, buffer } = terminal
    const { baseY, cursorX, cursorY } = buffer.active
    const width = (core._inputHandler._parser.precedingJoinState >> 1) & 3 || 1
    const repeated = buffer.active.getLine(baseY + cursorY)?.getCell(cursorX - width)
    const count = Math.min(asked, Math.floor(mostRepeats / (repeated?.getChars().length || 1)))
    const perRow = Math.floor(cols / width)
    const filling = perRow * (rows + 1)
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
