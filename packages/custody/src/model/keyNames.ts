// The names of keys.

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

export const [SHIFT, ALT, CTRL] = [1, 2, 4]
const modifierBits: Readonly<Record<string, number>> = {
  shift: SHIFT,
  alt: ALT,
  meta: ALT,
  option: ALT,
  ctrl: CTRL,
  control: CTRL,
}

export const lookUp = <A>(table: Readonly<Record<string, A>>, name: string): A | undefined =>
  Object.hasOwn(table, name) ? table[name] : undefined

/** What to tell someone who has named a key that does not exist. */
export const keyNames =
  "one character, Enter, Tab, Escape, Space, Backspace, Delete, Insert, Up, Down, Left, Right, Home, End, PageUp, " +
  "PageDown or F1 to F12, each with any of Ctrl+, Alt+ and Shift+"

export interface Key {
  /** A sum of `SHIFT`, `ALT` and `CTRL`. */
  readonly modifiers: number
  /** What it types by itself, such as "a" or "\r", or else the letter or the number of its sequence. */
  readonly base: { readonly character: string } | { readonly letter: string } | { readonly number: number }
}

/** Names are in any case. Gives `undefined` for a key that does not exist. */
export const parseKey = (key: string): Key | undefined => {
  const [, prefix = "", rest = ""] = /^((?:[a-z]+\s*[+-]\s*(?=.))*)(.+)$/isu.exec(key) ?? []
  let modifiers = 0
  for (const modifier of prefix.toLowerCase().match(/[a-z]+/g) ?? []) {
    const bit = lookUp(modifierBits, modifier)
    if (bit === undefined) return undefined
    modifiers |= bit
  }
  const name = rest.toLowerCase().replace(/^arrow|[ _]/g, "")
  const [letter, number] = [lookUp(lettered, name), lookUp(numbered, name)]
  if (letter !== undefined) return { modifiers, base: { letter } }
  if (number !== undefined) return { modifiers, base: { number } }
  const character = lookUp(plain, name) ?? (/^.$/su.test(rest) ? rest : undefined)
  return character === undefined ? undefined : { modifiers, base: { character } }
}
