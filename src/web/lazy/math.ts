// Turns TeX into MathML.
export {};
