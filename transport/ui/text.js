// How names are compared.

// byName puts gpu2 before gpu10.
export const byName = new Intl.Collator("en", { numeric: true }).compare;

// fold drops case and accents, so that "grosse" finds "Größe".
export const fold = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().toUpperCase();
