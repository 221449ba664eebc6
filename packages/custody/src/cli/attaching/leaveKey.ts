// The key that ends `custody attach`, in each form that a program can make a terminal send it.

export interface LeaveKey {
  readonly name: string
  /** Where it is first pressed among these keys, or -1. */
  readonly indexIn: (keys: Buffer) => number
}

/** Ctrl with these is Backspace, Tab, Enter and Escape. */
const taken = "hijm["

/** Caps Lock and Num Lock, which kitty's protocol adds to the modifiers. */
const withControl = `(?:${[0, 64, 128, 192].map((locks) => 5 + locks).join("|")})`

export const parseLeaveKey = (text: string): LeaveKey | undefined => {
  const key = /^(?:ctrl[+-]|c-|\^)([a-z\\\]])$/.exec(text.toLowerCase())?.[1]
  if (key === undefined || taken.includes(key)) return undefined
  const code = key.charCodeAt(0)
  const forms = [
    String.fromCharCode(code & 0x1f),
    `\\x1b\\[27;5;${code}~`,
    `\\x1b\\[(?:${code}(?::\\d*)*|\\d+:\\d*:${code});${withControl}(?::[12])?u`,
  ]
  const pattern = new RegExp(forms.join("|"))
  return { name: `Ctrl+${key.toUpperCase()}`, indexIn: (keys) => keys.toString("latin1").search(pattern) }
}
