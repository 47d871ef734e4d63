package catalogfile

// wooRoles are the columns of WooCommerce's export that are read, in its order, by the names that map takes.
var wooRoles = [...]string{
	"id", "type", "sku", "name", "active", "visibility", "short_description", "description",
	"sale_starts", "sale_ends", "in_stock", "stock", "backorders",
	"sale_price", "price", "category", "images", "parent",
}

// wooTitles has, for each language, the titles of wooRoles and then those of an attribute's name and value.
// They are from WooCommerce's language packs, but for the Russian ones, which are from exports.
var wooTitles = [...][len(wooRoles) + 2]string{
	{ // English
		"ID", "Type", "SKU", "Name", "Published", "Visibility in catalog", "Short description", "Description",
		"Date sale price starts", "Date sale price ends", "In stock?", "Stock", "Backorders allowed?",
		"Sale price", "Regular price", "Categories", "Images", "Parent", "Attribute %d name", "Attribute %d value(s)",
	},
	{ // Brazilian Portuguese
		"ID", "Tipo", "SKU", "Nome", "Publicado", "Visibilidade no catálogo", "Descrição curta", "Descrição",
		"Data de preço promocional começa em", "Data de preço promocional termina em", "Em estoque?", "Estoque", "São permitidas encomendas?",
		"Preço promocional", "Preço", "Categorias", "Imagens", "Ascendente", "Nome do atributo %d", "Valores do atributo %d",
	},
	{ // Danish
		"ID", "Type", "Varenummer", "Navn", "Udgivet", "Synlighed i katalog (shoppens frontend)", "Kort beskrivelse", "Beskrivelse",
		"Den dato hvor tilbudsprisen starter", "Den dato hvor tilbudsprisen slutter", "På lager?", "Lager", "Restordrer tilladt?",
		"Tilbudspris", "Normalpris", "Kategorier", "Billeder", "Overordnet", "Egenskab %d navn", "Egenskab %d værdi(er)",
	},
	{ // Dutch
		"ID", "Type", "SKU", "Naam", "Gepubliceerd", "Zichtbaarheid in catalogus", "Korte beschrijving", "Beschrijving",
		"Startdatum actieprijs", "Einddatum actieprijs", "Op voorraad?", "Voorraad", "Nabestellingen toestaan?",
		"Actieprijs", "Reguliere prijs", "Categorieën", "Afbeeldingen", "Hoofd", "Attribuut %d naam", "Attribuut %d waarde(n)",
	},
	{ // Finnish
		"ID", "Laji", "Tuotetunnus (SKU)", "Nimi", "Julkaistu", "Näkyvyys tuoteluettelossa", "Lyhyt kuvaus", "Kuvaus",
		"Alennuksen aloituspäivä", "Alennuksen päättymispäivä", "Varasto?", "Varasto", "Salli jälkitoimitukset?",
		"Alennettu hinta", "Normaali hinta", "Osastot", "Kuvat", "Ylempi taso", "Ominaisuus %d nimi", "Ominaisuus %d arvo(t)",
	},
	{ // French
		"ID", "Type", "UGS", "Nom", "Publié", "Visibilité dans le catalogue", "Description courte", "Description",
		"Date de début de promo", "Date de fin de promo", "En stock ?", "Stock", "Autoriser les commandes de produits en rupture ?",
		"Tarif promo", "Tarif régulier", "Catégories", "Images", "Parent", "Nom de l’attribut %d", "Valeur(s) de l’attribut %d",
	},
	{ // German
		"ID", "Typ", "Artikelnummer", "Name", "Veröffentlicht", "Sichtbarkeit im Katalog", "Kurzbeschreibung", "Beschreibung",
		"Datum, an dem der Angebotspreis beginnt", "Datum, an dem der Angebotspreis endet", "Vorrätig?", "Bestand", "Lieferrückstände erlaubt?",
		"Angebotspreis", "Regulärer Preis", "Kategorien", "Bilder", "Übergeordnetes Produkt", "Attribut %d Name", "Attribut %d Wert(e)",
	},
	{ // Italian
		"ID", "Tipo", "SKU", "Nome", "Pubblicato", "Visibilità nel catalogo", "Breve descrizione", "Descrizione",
		"Data di partenza del prezzo in saldo", "Data in cui termina l'offerta", "In stock?", "Magazzino", "Abilita gli ordini arretrati?",
		"Prezzo in offerta", "Prezzo di listino", "Categorie", "Immagine", "Genitore", "Nome dell'attributo %d", "Valore dell'attributo %d",
	},
	{ // Norwegian
		"ID", "Type", "Produktnummer", "Navn", "Publisert", "Synlighet i katalogen", "Kort beskrivelse", "Beskrivelse",
		"Startdato for tilbudspris", "Sluttdato for tilbudspris", "På lager?", "Lager", "Restordre tillatt?",
		"Tilbudspris", "Ordinær pris", "Kategorier", "Bilder", "Forelder", "Attributt %d navn", "Attributt %d verdi(er)",
	},
	{ // Polish
		"Identyfikator", "Rodzaj", "SKU", "Nazwa", "Opublikowano", "Widoczność w katalogu", "Krótki opis", "Opis",
		"Data rozpoczęcia promocji", "Data zakończenia promocji", "W magazynie?", "Stan magazynowy", "Pozwalać na zamówienia oczekujące (na dostawę do magazynu)?",
		"Cena promocyjna", "Cena", "Kategorie", "Obrazki", "Nadrzędny", "Nazwa atrybutu %d", "Wartości atrybutu %d",
	},
	{ // Portuguese
		"ID", "Tipo", "REF", "Nome", "Publicado", "Visibilidade no catálogo", "Descrição breve", "Descrição",
		"Data de início do preço promocional", "Data de término do preço promocional", "Em stock?", "Stock", "Permitir encomendas pendentes?",
		"Preço promocional", "Preço normal", "Categorias", "Imagens", "Pai", "Atributo %d nome", "Atributo %d valor(es)",
	},
	{ // Russian
		"ID", "Тип", "Артикул", "Имя", "Опубликован", "Видимость в каталоге", "Краткое описание", "Описание",
		"Дата начала действия продажной цены", "Дата окончания действия продажной цены", "В наличии?", "Запасы", "Возможен ли предзаказ?",
		"Цена распродажи", "Базовая цена", "Категории", "Изображения", "Родительский", "Имя атрибута %d", "Значение(-я) аттрибута(-ов) %d",
	},
	{ // Spanish
		"ID", "Tipo", "SKU", "Nombre", "Publicado", "Visibilidad en el catálogo", "Descripción corta", "Descripción",
		"Día en que empieza el precio rebajado", "Día en que termina el precio rebajado", "¿Existencias?", "Inventario", "¿Permitir reservas de productos agotados?",
		"Precio rebajado", "Precio normal", "Categorías", "Imágenes", "Superior", "Nombre del atributo %d", "Valor(es) del atributo %d",
	},
	{ // Swedish
		"ID", "Typ", "Artikelnummer", "Namn", "Publicerad", "Synlighet i katalog", "Kort beskrivning", "Beskrivning",
		"Datum när reapriset börjar", "Datum när reapriset upphör", "I lager?", "Lager", "Tillåt restnoteringar?",
		"Reapris", "Ordinarie pris", "Kategorier", "Bilder", "Överordnad", "Attribut %d namn", "Attribut %d värde(n)",
	},
}

// otherWooTitles are those of other versions of the same languages.
var otherWooTitles = map[string][]string{
	"visibility":        {"Visibility in catalogue"},
	"short_description": {"Короткое описание"},
	"sale_starts":       {"Datum, an dem Angebotspreis beginnt"},
	"sale_ends":         {"Datum, an dem Angebotspreis endet"},
	"in_stock":          {"¿En inventario?"},
	"backorders":        {"Lieferrückstande erlaubt?", "Задержанный заказ возможен?"},
}
