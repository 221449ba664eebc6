import type { Colour, Tui } from "./host.ts"

/** The theme's colours. Each is a function, so that an element follows a change of theme. */
export type Tones = Readonly<Record<"base" | "muted" | "success" | "warning" | "error" | "raised", () => Colour>>

export const tonesOf = (tui: Tui): Tones => ({
  base: () => tui.theme.text.base,
  muted: () => tui.theme.text.muted,
  success: () => tui.theme.text.feedback.success.base,
  warning: () => tui.theme.text.feedback.warning.base,
  error: () => tui.theme.text.feedback.error.base,
  raised: () => tui.theme.background.raised.base,
})
