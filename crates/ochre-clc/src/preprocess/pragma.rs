//! Obeys the preprocessor's own pragmas, and passes on those that the parser needs.

use std::sync::Arc;

use super::{Pragma, Preprocessor};
use crate::lexer::{Class, Lexer, Token};
use crate::literal::unescape;
use crate::parse::changes_results;
use crate::source::Text;
use crate::symbol::sym;

impl Preprocessor<'_> {
    /// `_Pragma("...")`
    pub(super) fn pragma_operator(&mut self, operator: Token) {
        let [open, string, close] = [(); 3].map(|()| self.next_expanded());
        if open.symbol != sym::L_PAREN || string.class != Class::String || close.symbol != sym::R_PAREN {
            self.diagnostics.fatal(operator.loc, "_Pragma takes one string in parentheses");
            return;
        }
        let text = unescape(self.names.bytes(string.symbol)).unwrap_or_default();
        let mut line = self.line_of(&mut Lexer::new(Arc::new(Text::new(&text)), 1));
        line.iter_mut().for_each(|token| token.loc = operator.loc);
        self.pragma(line);
    }

    pub(super) fn pragma(&mut self, line: Vec<Token>) {
        let words: Vec<_> = line.iter().take(6).map(|token| self.names.text(token.symbol).into_owned()).collect();
        match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["once", ..] => self.include_once(),
            ["OCHRE", "preprocessed", ..] => self.macros.disabled = true,
            ["OPENCL", "EXTENSION", name, ":", behavior @ ("enable" | "disable"), ..] => {
                self.enables_half |= (name, behavior) == ("cl_khr_fp16", "enable");
                // Sub-groups became a feature of the language, and older programs still enable the extension.
                let feature = if name == "cl_khr_subgroups" { "__opencl_c_subgroups" } else { name };
                let known = self.environment.extensions.contains(&name) || self.environment.features.contains(&feature);
                if behavior == "enable" && !known && name != "all" && !self.dialect.library {
                    self.diagnostics.warning(line[2].loc, format!("this device does not have the extension '{name}'"));
                }
            }
            ["OPENCL", "EXTENSION", ..] => {
                let expected = "expected '#pragma OPENCL EXTENSION name : enable' or ': disable'";
                self.diagnostics.warning(line[1].loc, "this pragma is ignored").label(expected);
            }
            [action @ ("push_macro" | "pop_macro"), "(", name, ")", ..] => {
                let name = self.names.intern(name.trim_matches('"').as_bytes());
                let current = self.find_macro(name);
                let saved = self.macros.saved.entry(name).or_default();
                if action == "push_macro" {
                    saved.push(current);
                } else if let Some(definition) = saved.pop() {
                    self.macros.set(name, definition);
                }
            }
            ["OPENCL" | "STDC", "FP_CONTRACT", ..] | ["clang", "fp", ..] | ["fp_contract" | "float_control", ..] => {
                self.pragmas.push(Pragma { before: self.output.len(), tokens: line });
            }
            ["unroll" | "nounroll" | "pack", ..] | ["clang", "loop", ..] | ["GCC", "unroll", ..] => {
                let mut tokens = vec![line[0]];
                self.expand_list(&line[1..], &mut tokens);
                tokens.extend(line.last());
                tokens.iter_mut().for_each(|token| token.symbol = token.symbol.canonical());
                self.pragmas.push(Pragma { before: self.output.len(), tokens });
            }
            ref others => {
                if let Some(advice) = refusal(others, &line, |token| self.names.text(token.symbol).into_owned()) {
                    self.diagnostics.refuse(line[0].loc, "this pragma", advice);
                }
            }
        }
    }
}

/// What to do in place of another compiler's pragma, if it would change results. `words` are the first of the `line`.
fn refusal(words: &[&str], line: &[Token], text: impl Fn(&Token) -> String) -> Option<&'static str> {
    match words {
        ["STDC", "FENV_ROUND", "FE_TONEAREST" | "FE_DYNAMIC", ..] | ["OPENCL", "SELECT_ROUNDING_MODE", "rte", ..] => {
            None
        }
        ["STDC", "FENV_ROUND", ..] | ["OPENCL", "SELECT_ROUNDING_MODE", ..] => {
            Some("arithmetic rounds to nearest; conversions such as convert_float_rtz have other modes")
        }
        ["options", "align", "=", "packed" | "mac68k", ..] | ["align", "=" | "(", "packed" | "mac68k", ..] => {
            Some("write #pragma pack")
        }
        ["ms_struct", "on", ..] | ["scalar_storage_order", "big", ..] => Some("structs have one layout"),
        ["redefine_extname", ..] | ["weak", _, "=", ..] => Some("write a macro for the other name"),
        ["clang", "attribute", ..] if line.iter().any(|token| changes_results(&text(token))) => {
            Some("write the attribute on each declaration")
        }
        _ => None,
    }
}
