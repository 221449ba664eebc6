// Models spell keys in many ways. This gives each key one spelling, and refuses what is not a key.

const names = [
  ..."Enter Tab Escape Space Backspace Delete Insert Up Down Left Right Home End PageUp PageDown".split(" "),
  ...Array.from({ length: 12 }, (_, index) => `F${index + 1}`),
]

const spellings = new Map([
  ...names.map((name) => [name.toLowerCase(), name] as const),
  ...Object.entries({ return: "Enter", esc: "Escape", del: "Delete", pgup: "PageUp", pgdn: "PageDown" }),
])

const modifiers = new Map(
  Object.entries({ ctrl: "Ctrl+", control: "Ctrl+", alt: "Alt+", meta: "Alt+", option: "Alt+", shift: "Shift+" }),
)

/** Gives "Escape" for "esc" and "Ctrl+C" for "control-c", and nothing for what is no key. */
export const normalizeKey = (key: string): string | undefined => {
  const [, prefix = "", rest = ""] = /^((?:[a-z]+ ?[+-] ?(?=.)){0,3})([ -~]+)$/i.exec(key) ?? []
  const held = (prefix.toLowerCase().match(/[a-z]+/g) ?? []).map((word) => modifiers.get(word))
  if (held.includes(undefined)) return undefined
  const [ctrl = "", alt = "", shift = ""] = ["Ctrl+", "Alt+", "Shift+"].map((one) => (held.includes(one) ? one : ""))
  const name = rest === " " ? "Space" : spellings.get(rest.toLowerCase().replace(/^arrow|[ _]/g, ""))
  if (name !== undefined) return ctrl + alt + shift + name
  if (rest.length !== 1) return undefined
  if (ctrl !== "") return ctrl + alt + shift + rest.toUpperCase()
  // Shift and a letter is the capital. What Shift makes of any other character depends on the keyboard.
  if (shift !== "") return /[a-z]/i.test(rest) ? alt + rest.toUpperCase() : undefined
  return alt + rest
}
