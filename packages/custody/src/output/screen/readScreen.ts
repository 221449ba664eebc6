// The text of an emulator's screen.
import type { Terminal } from "@xterm/headless"
import type { Screen } from "../../model/Screen.ts"

export const readScreen = ({ cols, rows, buffer: { active } }: Terminal, title: string): Screen => {
  const { baseY, cursorX, cursorY, type } = active
  const all = Array.from(
    { length: baseY + rows },
    (_, y) => active.getLine(y)?.translateToString(true, 0, cols).trimEnd() ?? "",
  )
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
}

export const blanksBeforeCursor = ({ buffer: { active } }: Terminal): number => {
  const line = active.getLine(active.baseY + active.cursorY)
  const [upToCursor = "", whole = ""] = [
    line?.translateToString(false, 0, active.cursorX),
    line?.translateToString(true),
  ]
  return Math.max(0, upToCursor.length - whole.trimEnd().length)
}
