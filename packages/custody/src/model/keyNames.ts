// Reads the names of keys, such as "Ctrl+C" and "esc", and gives each key one spelling.

export const [SHIFT, ALT, CTRL] = [1, 2, 4]

/** What a key types by itself, such as "a" or "\r", or else the last letter or the number of its escape sequence. */
type Code = { readonly character: string } | { readonly letter: string } | { readonly number: number }

export interface Key {
  /** Such as "Escape", or else the key's one character. */
  readonly name: string
  readonly code: Code
  /** A sum of `SHIFT`, `ALT` and `CTRL`. */
  readonly modifiers: number
}

/** Each key's usual name, its code, and its other names. */
const wordKeys = [
  ["Enter", { character: "\r" }, "Return"],
  ["Tab", { character: "\t" }],
  ["Escape", { character: "\x1b" }, "Esc"],
  ["Space", { character: " " }, " "],
  ["Backspace", { character: "\x7f" }],
  ["Up", { letter: "A" }],
  ["Down", { letter: "B" }],
  ["Right", { letter: "C" }],
  ["Left", { letter: "D" }],
  ["Home", { letter: "H" }],
  ["End", { letter: "F" }],
  ["Insert", { number: 2 }],
  ["Delete", { number: 3 }, "Del"],
  ["PageUp", { number: 5 }, "PgUp"],
  ["PageDown", { number: 6 }, "PgDn"],
] as const

const namedKeys: ReadonlyArray<readonly [name: string, code: Code, ...aliases: Array<string>]> = [
  ...wordKeys,
  ...["P", "Q", "R", "S"].map((letter, index) => [`F${index + 1}`, { letter }] as const),
  ...[15, 17, 18, 19, 20, 21, 23, 24].map((number, index) => [`F${index + 5}`, { number }] as const),
]

const keysByName = new Map(
  namedKeys.flatMap(([name, code, ...aliases]) => [name, ...aliases].map((one) => [one.toLowerCase(), { name, code }])),
)

const modifierNames = { shift: SHIFT, alt: ALT, meta: ALT, option: ALT, ctrl: CTRL, control: CTRL }
const modifierBits = new Map(Object.entries(modifierNames))

type KeyName =
  | Extract<(typeof wordKeys)[number][number], string>
  | `F${1 | 2 | 3 | 4 | 5 | 6 | 7 | 8 | 9 | 10 | 11 | 12}`

type Joined<Text> = Text extends `${infer Head}${" " | "_"}${infer Rest}` ? Joined<`${Head}${Rest}`> : Text

/** It follows `parseKey` for a name in lower case. What has no case, such as a sign or an emoji, is left to that. */
type IsKey<Name extends string> = Name extends `${keyof typeof modifierNames}${"+" | "-"}${infer Rest}`
  ? IsKey<Rest>
  : Name extends `${"" | "arrow"}${Lowercase<KeyName>}` | Uppercase<Name>
    ? true
    : Name extends `${infer _}${infer Rest}`
      ? Rest extends ""
        ? true
        : false
      : true

/** The same type, unless it is a literal that names no key. That gives the names that exist, for the compiler's message. */
export type CheckedKey<Text extends string> = Text extends unknown
  ? {} extends Record<Text, true>
    ? Text
    : true extends IsKey<Joined<Lowercase<Text>>>
      ? Text
      : KeyName
  : never

/** What to tell someone who has named a key that does not exist. */
export const keyNames =
  "one character, Enter, Tab, Escape, Space, Backspace, Delete, Insert, Up, Down, Left, Right, Home, End, PageUp, " +
  "PageDown or F1 to F12, each with any of Ctrl+, Alt+ and Shift+"

/** Names are in any case. Gives `undefined` for a key that does not exist. */
export const parseKey = (text: string): Key | undefined => {
  const [, prefix = "", rest = ""] = /^((?:[a-z]+\s*[+-]\s*(?=.))*)(.+)$/isu.exec(text) ?? []
  let modifiers = 0
  for (const modifier of prefix.toLowerCase().match(/[a-z]+/g) ?? []) {
    const bit = modifierBits.get(modifier)
    if (bit === undefined) return undefined
    modifiers |= bit
  }
  const key = /^.$/su.test(rest)
    ? (keysByName.get(rest) ?? { name: rest, code: { character: rest } })
    : keysByName.get(rest.toLowerCase().replace(/^arrow|[ _]/g, ""))
  return key && { ...key, modifiers }
}

/** Whether there is such a key. A program may still have to ask for it before it can be sent. */
export const isKey = (text: string): boolean => parseKey(text) !== undefined

/**
 * Gives "Escape" for "esc" and "Ctrl+C" for "control-c". Gives `undefined` for a key that does not exist, and for one
 * that is not safe to show for approval: a character that is not printable ASCII, or one whose meaning is uncertain.
 */
export const normalizeKey = (text: string): string | undefined => {
  const key = parseKey(text)
  if (key === undefined || /[^ -~]/.test(key.name)) return undefined
  const { name, modifiers } = key
  const ctrl = modifiers & CTRL ? "Ctrl+" : ""
  const alt = modifiers & ALT ? "Alt+" : ""
  const shift = modifiers & SHIFT ? "Shift+" : ""
  if (name.length > 1) return ctrl + alt + shift + name
  if (ctrl !== "") return ctrl + alt + shift + name.toUpperCase()
  // Shift and a letter is the capital. What Shift makes of any other character depends on the keyboard.
  if (shift !== "") return /[a-z]/i.test(name) ? alt + name.toUpperCase() : undefined
  return alt + name
}
