// Where the emulator departs from real terminals.
import type { Terminal } from "@xterm/headless"
import { coreOf } from "./internals.ts"

/** In origin mode, these moves would add the top margin to a row that includes it already. */
export const correctOriginMode = (terminal: Terminal): void => {
  const { _inputHandler: handler, coreService } = coreOf(terminal)
  for (const name of ["_moveCursor", "cursorCharAbsolute", "charPosAbsolute"] as const) {
    const move = handler[name].bind(handler)
    handler[name] = (first, second) => {
      const modes = coreService.decPrivateModes
      if (!modes.origin) return move(first, second)
      modes.origin = false
      const handled = move(first, second)
      modes.origin = true
      handler._restrictCursor()
      return handled
    }
  }
}

/** Erasing up to the screen's very last cell would throw. It is the same as erasing all. */
export const correctErasing = (terminal: Terminal): void => {
  for (const id of [{ final: "J" }, { prefix: "?", final: "J" }]) {
    coreOf(terminal).registerCsiHandler(id, ({ params }) => {
      const { cursorX, cursorY } = terminal.buffer.active
      if (params[0] === 1 && cursorX >= terminal.cols - 1 && cursorY === terminal.rows - 1) params[0] = 2
      return false
    })
  }
}
