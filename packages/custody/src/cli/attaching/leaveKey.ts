// The key that ends `custody attach`, in each form that a program can make a terminal send it.
import { CTRL, parseKey } from "../../model/keyNames.ts"

export interface LeaveKey {
  readonly name: string
  /** Where it is first pressed among these keys, or -1. */
  readonly indexIn: (keys: Buffer) => number
}

/** Ctrl with h, i, j, m or [ is Backspace, Tab, Enter or Escape. */
const usable = /^[a-gkln-z\\\]]$/i

/** Caps Lock and Num Lock, which kitty's protocol adds to the modifiers. */
const withControl = `(?:${[0, 64, 128, 192].map((locks) => 5 + locks).join("|")})`

export const parseLeaveKey = (text: string): LeaveKey | undefined => {
  const key = parseKey(text)
  if (key?.modifiers !== CTRL || !usable.test(key.name)) return undefined
  const code = key.name.toLowerCase().charCodeAt(0)
  const forms = [
    String.fromCharCode(code & 0x1f),
    `\\x1b\\[27;5;${code}~`,
    `\\x1b\\[(?:${code}(?::\\d*)*|\\d+:\\d*:${code});${withControl}(?::[12])?u`,
  ]
  const pattern = new RegExp(forms.join("|"))
  return { name: `Ctrl+${key.name.toUpperCase()}`, indexIn: (keys) => keys.toString("latin1").search(pattern) }
}
