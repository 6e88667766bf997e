//! `#[derive(Data)]`.

use proc_macro2::{Ident, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Attribute, Data, DataEnum, DeriveInput, Error, Fields, Meta, Result, Token, parse_quote};

const INTEGERS: [&str; 10] = ["u8", "u16", "u32", "u64", "usize", "i8", "i16", "i32", "i64", "isize"];

pub fn derive(mut item: DeriveInput) -> Result<TokenStream> {
    let body = match &item.data {
        Data::Struct(data) => structure(&data.fields),
        Data::Enum(data) => enumeration(data, &item)?,
        Data::Union(_) => {
            return Err(Error::new(
                item.ident.span(),
                "a union cannot be sent: nothing tells which of its bytes are set",
            ));
        }
    };
    item.generics.type_params_mut().for_each(|parameter| parameter.bounds.push(parse_quote!(::volley::Data)));
    let (name, (parameters, arguments, bounds)) = (&item.ident, item.generics.split_for_impl());
    Ok(quote! {
        #[automatically_derived]
        unsafe impl #parameters ::volley::Data for #name #arguments #bounds { #body }
        ::volley::__buffer_of_one!([#parameters] #name #arguments, [#bounds]);
    })
}

fn structure(fields: &Fields) -> TokenStream {
    let offsets: Vec<_> = fields.members().map(|member| quote!(::core::mem::offset_of!(Self, #member))).collect();
    let types: Vec<_> =
        fields.iter().map(|syn::Field { ty, .. }| quote_spanned!(ty.span()=> <#ty as ::volley::Data>)).collect();
    quote! {
        const DESCRIPTION: ::volley::__private::Description =
            ::volley::__private::Description::fields::<Self>(const { &[#((#offsets, #types::DESCRIPTION)),*] });

        #[inline]
        unsafe fn repair(_at: *mut ::core::primitive::u8) -> ::core::primitive::bool {
            false #(| unsafe { #types::repair(_at.add(#offsets)) })*
        }
    }
}

fn enumeration(data: &DataEnum, item: &DeriveInput) -> Result<TokenStream> {
    if let Some(variant) = data.variants.iter().find(|variant| !matches!(variant.fields, Fields::Unit)) {
        let message = "an enum with fields has no fixed layout; derive serde's traits, and use `send_value`";
        return Err(Error::new_spanned(variant, message));
    }
    let names: Vec<_> = data.variants.iter().map(|variant| &variant.ident).collect();
    let (Some(first), Some(integer)) = (names.first(), representation(&item.attrs)?) else {
        let message = "an enum that is sent needs a variant, and just one integer type such as `#[repr(u8)]`";
        return Err(Error::new(item.ident.span(), message));
    };
    let integer = quote!(::core::primitive::#integer);
    Ok(quote! {
        const DESCRIPTION: ::volley::__private::Description =
            ::volley::__private::Description::fields::<Self>(&[(0, <#integer as ::volley::Data>::DESCRIPTION)]).checked();

        #[inline]
        unsafe fn repair(_at: *mut ::core::primitive::u8) -> ::core::primitive::bool {
            unsafe { ::volley::__private::replace_unless(_at, Self::#first, |_bits: #integer| #(_bits == Self::#names as #integer)||*) }
        }
    })
}

/// The integer, if no other hint competes with it. A lint against two can be switched off, and then the last one wins.
fn representation(attributes: &[Attribute]) -> Result<Option<Ident>> {
    let mut hints = Vec::new();
    for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident("repr")) {
        hints.extend(attribute.parse_args_with(syn::punctuated::Punctuated::<Meta, Token![,]>::parse_terminated)?);
    }
    hints.retain(|hint| !hint.path().is_ident("align"));
    let [only] = &hints[..] else { return Ok(None) };
    Ok(only.path().get_ident().filter(|name| INTEGERS.iter().any(|integer| name == integer)).cloned())
}
