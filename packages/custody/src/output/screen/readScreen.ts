// The text of an emulator's screen.
import type { Terminal } from "@xterm/headless"
import { Effect } from "../../effect.ts"
import type { Screen } from "../../model/Screen.ts"
import { yieldIfBusy } from "../../model/yieldIfBusy.ts"

const rowsPerPiece = 100

export const readScreen = Effect.fnUntraced(function* (
  { cols, rows, buffer: { active } }: Terminal,
  title: string,
): Effect.fn.Return<Screen> {
  const { baseY, cursorX, cursorY, type } = active
  const all: Array<string> = []
  for (let y = 0; y < baseY + rows; y++) {
    if (y % rowsPerPiece === 0) yield* yieldIfBusy
    all.push(active.getLine(y)?.translateToString(true, 0, cols).trimEnd() ?? "")
  }
  const lines = all.slice(baseY)
  return {
    text: lines.join("\n").trimEnd(),
    lines,
    scrollback: all.slice(0, baseY),
    cursor: { row: cursorY, col: Math.min(cursorX, cols - 1) },
    cols,
    rows,
    title,
    alternate: type === "alternate",
  }
})

export const blanksBeforeCursor = ({ buffer: { active } }: Terminal): number => {
  const line = active.getLine(active.baseY + active.cursorY)
  const [upToCursor = "", whole = ""] = [
    line?.translateToString(false, 0, active.cursorX),
    line?.translateToString(true),
  ]
  return Math.max(0, upToCursor.length - whole.trimEnd().length)
}
