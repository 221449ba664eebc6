// The bytes that xterm sends for a named key.

const ESC = "\x1b"

const plain: Readonly<Record<string, string>> = {
  enter: "\r",
  return: "\r",
  tab: "\t",
  escape: ESC,
  esc: ESC,
  space: " ",
  backspace: "\x7f",
}

/** Keys whose sequence ends in a letter. The first six follow the cursor-key mode. */
const lettered: Readonly<Record<string, string>> = {
  up: "A",
  down: "B",
  right: "C",
  left: "D",
  home: "H",
  end: "F",
  f1: "P",
  f2: "Q",
  f3: "R",
  f4: "S",
}

const numbered: Readonly<Record<string, number>> = {
  insert: 2,
  delete: 3,
  del: 3,
  pageup: 5,
  pgup: 5,
  pagedown: 6,
  pgdn: 6,
  f5: 15,
  f6: 17,
  f7: 18,
  f8: 19,
  f9: 20,
  f10: 21,
  f11: 23,
  f12: 24,
}

const [SHIFT, ALT, CTRL] = [1, 2, 4]
const modifierBits: Readonly<Record<string, number>> = {
  shift: SHIFT,
  alt: ALT,
  meta: ALT,
  option: ALT,
  ctrl: CTRL,
  control: CTRL,
}

const lookUp = <A>(table: Readonly<Record<string, A>>, name: string): A | undefined =>
  Object.hasOwn(table, name) ? table[name] : undefined

const withControl = (character: string): string | undefined =>
  /^[a-z@[\\\]^_ ]$/i.test(character)
    ? String.fromCharCode(character.charCodeAt(0) & 0x1f)
    : lookUp({ "?": "\x7f", "/": "\x1f", "\x7f": "\b", "\r": "\r", "\t": "\t" }, character)

/** What to tell someone who has named a key that does not exist. */
export const keyNames =
  "one character, Enter, Tab, Escape, Space, Backspace, Delete, Insert, Up, Down, Left, Right, Home, End, PageUp, " +
  "PageDown or F1 to F12, each with any of Ctrl+, Alt+ and Shift+"

/** Names are in any case. Gives `undefined` for a key that does not exist. */
export const encodeKey = (key: string, applicationCursor: boolean): string | undefined => {
  const [, prefix = "", base = ""] = /^((?:[a-z]+\s*[+-]\s*(?=.))*)(.+)$/isu.exec(key) ?? []
  let modifiers = 0
  for (const modifier of prefix.toLowerCase().match(/[a-z]+/g) ?? []) {
    const bit = lookUp(modifierBits, modifier)
    if (bit === undefined) return undefined
    modifiers |= bit
  }
  const name = base.toLowerCase().replace(/^arrow|[ _]/g, "")
  const [letter, number] = [lookUp(lettered, name), lookUp(numbered, name)]
  if (letter !== undefined && modifiers !== 0) return `${ESC}[1;${modifiers + 1}${letter}`
  if (letter !== undefined) return ESC + (applicationCursor || name.startsWith("f") ? "O" : "[") + letter
  if (number !== undefined) return `${ESC}[${number}${modifiers === 0 ? "" : `;${modifiers + 1}`}~`
  if (name === "tab" && modifiers === SHIFT) return `${ESC}[Z`

  const typed = lookUp(plain, name) ?? (/^.$/su.test(base) ? base : undefined)
  if (typed === undefined) return undefined
  const character = modifiers & CTRL ? withControl(typed) : modifiers & SHIFT ? typed.toUpperCase() : typed
  return character !== undefined && modifiers & ALT ? ESC + character : character
}

/** Whether there is such a key. A program may still have to ask for it before it can be sent. */
export const isKey = (key: string): boolean => encodeKey(key, false) !== undefined
