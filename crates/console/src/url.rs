//! URL construction.

/// Appends `parameters` to `path` as a query string, omitting those with an empty value.
pub fn build_url(path: &str, parameters: &[(&str, &str)]) -> String {
    let non_empty = parameters.iter().filter(|(_, value)| !value.is_empty());
    let query = form_urlencoded::Serializer::new(String::new())
        .extend_pairs(non_empty)
        .finish();
    format!("{path}?{query}")
}
