import type { Screen } from "../../model/Screen.ts"
import type { Secrets } from "./Secrets.ts"

/** Cursor movement can draw a secret that the stream never held in one piece. */
export const redactScreen = (screen: Screen, secrets: Secrets): Screen => {
  const redact = (text: string): string => secrets.redactAgain(text)
  const { text, title, lines, scrollback } = screen
  return {
    ...screen,
    text: redact(text),
    title: redact(title),
    lines: lines.map(redact),
    scrollback: scrollback.map(redact),
  }
}
