// Writes a TeX formula as one line of plain text, for a notification. It knows the commands of everyday formulas, and
// leaves any other as it is, so that nothing changes its meaning.

const SYMBOLS = new Map(
  ("alpha α beta β gamma γ delta δ epsilon ε theta θ lambda λ mu μ pi π rho ρ sigma σ tau τ phi φ omega ω Delta Δ " +
    "Theta Θ Sigma Σ Omega Ω times × cdot · div ÷ pm ± le ≤ leq ≤ ge ≥ geq ≥ ne ≠ neq ≠ approx ≈ infty ∞ sum ∑ " +
    "prod ∏ int ∫ sqrt √ partial ∂ in ∈ to → rightarrow → Rightarrow ⇒ dots … ldots … cdots …")
    .matchAll(/(\w+) (\S)/g).map(([, name, symbol]) => [name, symbol]),
);

export function plainTex(tex: string): string {
  const grouped = (part: string) => /^\w+$/.test(part) ? part : `(${part})`;
  return tex
    .replace(/\\(?:text|math(?:rm|bf|it)|operatorname|boxed)\{([^{}]*)\}/g, "$1")
    .replace(/\\[dt]?frac\{([^{}]*)\}\{([^{}]*)\}/g, (_, above, below) => ` ${grouped(above)}/${grouped(below)} `)
    .replace(/\\(?:left|right|q?quad|displaystyle)\b|\\[,;!]/g, " ")
    .replace(/\\(log|ln|exp|sin|cos|tan|min|max|lim)(?![a-z])/g, " $1")
    .replace(/\\([a-zA-Z]+)/g, (command, name) => SYMBOLS.get(name) ?? command)
    .replaceAll("\\%", "%")
    .trim();
}
