//! Labelled form controls.

use maud::{Markup, html};

/// A builder for a form control and its label.
pub struct Field<'a> {
    name: &'a str,
    label: &'a str,
    value: &'a str,
    hint: Option<&'a str>,
    placeholder: Option<&'a str>,
}

impl<'a> Field<'a> {
    pub fn new(name: &'a str, label: &'a str, value: &'a str) -> Self {
        Self {
            name,
            label,
            value,
            hint: None,
            placeholder: None,
        }
    }

    /// Sets the help text below the control.
    pub fn with_hint(self, hint: &'a str) -> Self {
        Self {
            hint: Some(hint),
            ..self
        }
    }

    pub fn with_placeholder(self, placeholder: &'a str) -> Self {
        Self {
            placeholder: Some(placeholder),
            ..self
        }
    }

    fn wrap_in_label(&self, control: Markup) -> Markup {
        html! { label.field { span { (self.label) } (control) @if let Some(hint) = self.hint { small { (hint) } } } }
    }

    pub fn render_input(self) -> Markup {
        self.render_input_with_suggestions(&[])
    }

    /// Renders a single-line input with `suggestions` in a `datalist`.
    pub fn render_input_with_suggestions(self, suggestions: &[String]) -> Markup {
        let datalist_id = (!suggestions.is_empty()).then(|| format!("{}-suggestions", self.name));
        self.wrap_in_label(html! {
            // Browsers strip newlines from an input value, which would join adjacent words.
            input name=(self.name) value=(self.value.replace('\n', " ")) placeholder=[self.placeholder]
                list=[&datalist_id] autocomplete="off" autocapitalize="off" spellcheck="false";
            @if let Some(id) = &datalist_id {
                datalist id=(id) { @for suggestion in suggestions { option value=(suggestion) {} } }
            }
        })
    }

    pub fn render_textarea(self, rows: u32) -> Markup {
        self.wrap_in_label(html! {
            // HTML parsers drop the first newline in a textarea. The extra one preserves `value`.
            textarea name=(self.name) rows=(rows) placeholder=[self.placeholder] spellcheck="false" {
                "\n" (self.value)
            }
        })
    }

    /// Renders a `select` from `options`, which are `(value, label)` pairs. If the field's value is not
    /// among them, it is appended so that submitting the form preserves it.
    pub fn render_select<'b>(
        self,
        options: impl IntoIterator<Item = (&'b str, &'b str)>,
    ) -> Markup {
        let options: Vec<_> = options.into_iter().collect();
        self.wrap_in_label(html! {
            select name=(self.name) {
                @for &(value, label) in &options { option value=(value) selected[value == self.value] { (label) } }
                @if options.iter().all(|&(value, _)| value != self.value) {
                    option value=(self.value) selected { (self.value) }
                }
            }
        })
    }
}

/// Builds `(value, label)` pairs: the empty value with `empty_label`, then each of `names` as both
/// value and label.
pub fn build_select_options<'a>(
    empty_label: &'a str,
    names: &'a [impl AsRef<str>],
) -> impl Iterator<Item = (&'a str, &'a str)> {
    [("", empty_label)]
        .into_iter()
        .chain(names.iter().map(|name| (name.as_ref(), name.as_ref())))
}
