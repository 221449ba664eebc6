// The bytes that a terminal sends for a named key: the usual ones, xterm's modifyOtherKeys, or kitty's protocol.
import { ALT, CTRL, type Key, parseKey, SHIFT } from "./keyNames.ts"

/** How the program has asked for its keys. */
export interface KeyModes {
  readonly applicationCursor: boolean
  /** At 1, only the keys that have no bytes of their own are reported with their modifiers. At 2, all are. */
  readonly modifyOtherKeys: number
  readonly kittyFlags: number
}

export const usualKeyModes: KeyModes = { applicationCursor: false, modifyOtherKeys: 0, kittyFlags: 0 }

const ESC = "\x1b"
const CSI = "\x1b["
/** The flags of kitty's protocol. */
const DISAMBIGUATE = 1
const RELEASES = 2
const SHIFTED_KEYS = 4
const ALL_KEYS = 8
const TEXT = 16

const isLetter = (character: string): boolean => character.toLowerCase() !== character.toUpperCase()
/** Shift adds nothing to these, since it takes Shift to type them. */
const isShiftedSymbol = (character: string): boolean => '~!@#$%^&*()_+{}|:"<>?'.includes(character)
const codeOf = (character: string): number => character.codePointAt(0) ?? 0

const withControl = (character: string): string | undefined =>
  /^[a-z@[\\\]^_ ]$/i.test(character)
    ? String.fromCharCode(codeOf(character) & 0x1f)
    : { "?": "\x7f", "/": "\x1f", "\x7f": "\b" }[character]

/** Gives `undefined` if the bytes would lose a modifier, as those of Shift+Enter would. */
const legacyCharacter = (character: string, modifiers: number): string | undefined => {
  let typed: string | undefined = character
  if (modifiers & SHIFT && !isShiftedSymbol(character)) {
    if (modifiers & CTRL) return undefined
    typed = character === "\t" ? `${CSI}Z` : isLetter(character) ? character.toUpperCase() : undefined
  } else if (modifiers & CTRL) typed = withControl(character)
  return typed !== undefined && modifiers & ALT ? ESC + typed : typed
}

/** A capital stands for Shift and its letter, except after Ctrl, where "Ctrl+C" is the usual spelling. */
const unshifted = (character: string, modifiers: number): readonly [key: string, modifiers: number] => {
  const key = character.toLowerCase()
  return [key, key !== character && !(modifiers & CTRL) ? modifiers | SHIFT : modifiers]
}

const xtermKey = (
  { code: base, modifiers }: Key,
  { applicationCursor, modifyOtherKeys }: KeyModes,
): string | undefined => {
  if ("number" in base) return `${CSI}${base.number}${modifiers === 0 ? "" : `;${modifiers + 1}`}~`
  if ("letter" in base) {
    if (modifiers !== 0) return `${CSI}1;${modifiers + 1}${base.letter}`
    return ESC + (applicationCursor || base.letter >= "P" ? "O" : "[") + base.letter
  }
  const legacy = legacyCharacter(base.character, modifiers)
  const isReported = legacy === undefined ? modifyOtherKeys > 0 : modifyOtherKeys > 1 && modifiers > SHIFT
  if (!isReported) return legacy
  const [key, held] = unshifted(base.character, modifiers)
  return `${CSI}27;${held + 1};${codeOf(held & SHIFT ? key.toUpperCase() : key)}~`
}

const kittyKey = (key: Key, modes: KeyModes): string | undefined => {
  const { code: base } = key
  const flags = modes.kittyFlags
  const sequence = (code: string, modifiers: number, final: string, text: string = ""): string => {
    const fields = modifiers === 0 && text === "" ? (code === "1" ? "" : code) : `${code};${modifiers + 1}${text}`
    return CSI + fields + final
  }
  const release = (code: string, modifiers: number, final: string): string =>
    flags & RELEASES ? `${CSI}${code};${modifiers + 1}:3${final}` : ""

  if (!("character" in base)) {
    // The usual sequence of F3 would be taken for a report of the cursor's position.
    const [code, final] =
      "number" in base ? [`${base.number}`, "~"] : base.letter === "R" ? ["13", "~"] : ["1", base.letter]
    return sequence(code, key.modifiers, final) + release(code, key.modifiers, final)
  }
  // Any other control character is no key, and is sent as it is.
  if (/[^\P{Cc}\t\r\x1b\x7f]/u.test(base.character)) return xtermKey(key, modes)
  const [character, modifiers] = unshifted(base.character, key.modifiers)
  const typed = modifiers > SHIFT || character === ESC ? undefined : legacyCharacter(character, modifiers)
  const text = typed !== undefined && !/\p{Cc}/u.test(typed) ? typed : undefined
  const shifted = flags & SHIFTED_KEYS && modifiers & SHIFT && isLetter(character)
  const code = `${codeOf(character)}${shifted ? `:${codeOf(character.toUpperCase())}` : ""}`
  if (!(flags & ALL_KEYS)) {
    if (text !== undefined) return (key.modifiers === 0 ? base.character : text) + release(code, modifiers, "u")
    // Enter, Tab and Backspace stay as they are, so that a shell can still be used after a program has crashed.
    if (typed !== undefined && modifiers === 0) return typed
  }
  const reportedText = text !== undefined && flags & TEXT ? `;${codeOf(text)}` : ""
  return sequence(code, modifiers, "u", reportedText) + release(code, modifiers, "u")
}

/** Gives `undefined` for a key that does not exist, or that these modes have no bytes for. */
export const encodeKey = (name: string, modes: KeyModes): string | undefined => {
  const key = parseKey(name)
  return key && (modes.kittyFlags & (DISAMBIGUATE | RELEASES | ALL_KEYS) ? kittyKey : xtermKey)(key, modes)
}
